package kube

import (
	"fmt"
	"net/http"
	"strings"
)

// withPlugin is a transport whose credential comes from a program. client-go waits for that
// program without a limit, and one that asks for a login would hang a check for ever.
type withPlugin struct{ http.RoundTripper }

func (t withPlugin) RoundTrip(request *http.Request) (*http.Response, error) {
	type outcome struct {
		response *http.Response
		err      error
	}
	done := make(chan outcome)
	go func() {
		response, err := t.RoundTripper.RoundTrip(request)
		select {
		case done <- outcome{response, err}:
		case <-request.Context().Done():
			if err == nil {
				response.Body.Close()
			}
		}
	}()
	select {
	case got := <-done:
		// client-go gives this error no type.
		if got.err != nil && strings.HasPrefix(got.err.Error(), "getting credentials") {
			return nil, mistake{fmt.Errorf("the kubeconfig's credential plugin fails: %w", got.err)}
		}
		return got.response, got.err
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}
