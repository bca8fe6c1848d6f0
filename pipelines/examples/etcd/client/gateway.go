package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A member under emulation takes seconds to answer its first request.
var web = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{}}

// member is the host:port of one etcd server.
type member string

// pair is both a request and a key in a reply. The gateway wants bytes in base64, as JSON writes them.
type pair struct {
	Key      []byte `json:"key"`
	Value    []byte `json:"value,omitempty"`
	RangeEnd []byte `json:"range_end,omitempty"`
}

type reply struct {
	Header *struct{} `json:"header"`
	Pairs  []pair    `json:"kvs"`
}

// put returns nil only for a write that etcd acknowledged.
func (m member) put(key, value string) error {
	_, err := m.call("/v3/kv/put", pair{Key: []byte(key), Value: []byte(value)})
	return err
}

// list makes a linearizable read of the keys below a folder.
func (m member) list(folder string) (map[string]string, error) {
	// "0" is the character after "/".
	answer, err := m.call("/v3/kv/range", pair{Key: []byte(folder + "/"), RangeEnd: []byte(folder + "0")})
	found := map[string]string{}
	for _, p := range answer.Pairs {
		found[string(p.Key)] = string(p.Value)
	}
	return found, err
}

func (m member) call(path string, request pair) (answer reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply{}, err
	}
	response, err := web.Post("http://"+string(m)+path, "application/json", bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}, err
	}
	if response.StatusCode != http.StatusOK || json.Unmarshal(text, &answer) != nil || answer.Header == nil {
		return reply{}, fmt.Errorf("%s%s answered %s: %.200s", m, path, response.Status, text)
	}
	return answer, nil
}
