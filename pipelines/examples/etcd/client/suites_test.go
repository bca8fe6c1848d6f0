package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// gateway stands in for a member that handles three writes as told, and then ends the upgrade.
func gateway(t *testing.T, keep, acknowledge bool) {
	done := filepath.Join(t.TempDir(), "done")
	var mutex sync.Mutex
	var writes int
	stored := reply{Header: &struct{}{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		var request pair
		if json.NewDecoder(r.Body).Decode(&request) == nil && r.URL.Path == "/v3/kv/put" {
			if writes++; writes == 3 {
				_ = os.WriteFile(done, nil, 0o600)
			}
			if !acknowledge {
				http.Error(w, `{"message": "etcdserver: no leader"}`, http.StatusServiceUnavailable)
				return
			}
			if keep || writes != 2 {
				stored.Pairs = append(stored.Pairs, request)
			}
		}
		_ = json.NewEncoder(w).Encode(stored)
	}))
	t.Cleanup(server.Close)
	t.Setenv("ENDPOINT_CLIENT", server.Listener.Addr().String())
	t.Setenv("UPGRADE_DONE", done)
}

func TestSuitesFailExactlyWhenDataIsLost(t *testing.T) {
	seedThenVerify := func(s *suite) {
		seed(new(suite))
		verify(s)
	}
	for name, test := range map[string]struct {
		run               func(*suite)
		keep, acknowledge bool
		want              string
	}{
		"all writes kept":           {writeDuring, true, true, ""},
		"an acknowledged one lost":  {writeDuring, false, true, "1 of 3 keys are lost or changed, first [during/000001]"},
		"none acknowledged":         {writeDuring, true, false, "no write was acknowledged"},
		"seed data kept":            {seedThenVerify, true, true, ""},
		"one key of seed data lost": {seedThenVerify, false, true, "first [seed/01]"},
	} {
		t.Run(name, func(t *testing.T) {
			gateway(t, test.keep, test.acknowledge)
			s, path := new(suite), filepath.Join(t.TempDir(), "junit.xml")
			test.run(s)
			if err := s.save(path); err != nil {
				t.Fatal(err)
			}
			junit, _ := os.ReadFile(path)
			if strings.Contains(string(junit), "<failure") != (test.want != "") || !strings.Contains(string(junit), test.want) {
				t.Errorf("want the failure %q in\n%s", test.want, junit)
			}
		})
	}
}
