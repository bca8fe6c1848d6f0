package site

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// key is the job's own SSH key.
type key struct {
	signer ssh.Signer
	// public is its authorized_keys line.
	public string
}

// jobKey makes the key on first use. One that cannot be stored is an error: nodes made with it would be out of reach after a crash.
func (s *Site) jobKey() (*key, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.key != nil {
		return s.key, nil
	}
	text, err := os.ReadFile(s.private(keyName))
	if errors.Is(err, fs.ErrNotExist) {
		if text, err = newKey(); err == nil {
			err = s.writePrivate(keyName, text)
		}
	}
	var signer ssh.Signer
	if err == nil {
		signer, err = ssh.ParsePrivateKey(text)
	}
	if err != nil {
		return nil, fmt.Errorf("keep the job's SSH key in %s: %w", s.private(keyName), err)
	}
	s.key = &key{signer: signer, public: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))}
	return s.key, nil
}

func newKey() ([]byte, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}

// pinned returns the host key that a node first showed to any process of this job.
func (s *Site) pinned(node string) []string {
	line, _ := os.ReadFile(s.private(hostKeysName, node))
	if len(line) == 0 {
		return nil
	}
	return []string{string(line)}
}

// pin may fail to write: the connection's own pin still holds for this process.
func (s *Site) pin(node, line string) {
	_ = s.writePrivate(filepath.Join(hostKeysName, node), []byte(line))
}
