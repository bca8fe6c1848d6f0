package fleet

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"orchestrator/internal/store"
)

const (
	shortestKey = 32
	// sealFormat is the first byte of each sealed chunk.
	sealFormat = 1
)

// Key seals the files that travel through the database.
type Key struct{ secret []byte }

// NewKey takes a random text.
func NewKey(text string) (Key, error) {
	if len(text) < shortestKey {
		return Key{}, fmt.Errorf("the fleet's key has fewer than %d characters: make one with `openssl rand -hex 32`", shortestKey)
	}
	return Key{[]byte(text)}, nil
}

func (k Key) derive(purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, k.secret, nil, purpose, 32) // only a length can be wrong
	return derived
}

// Fingerprint tells keys apart, and says nothing of them.
func (k Key) Fingerprint() string { return hex.EncodeToString(k.derive("fingerprint")[:16]) }

// seal is AES-256-GCM under a key that only one area has.
type seal struct{ aead cipher.AEAD }

func (k Key) sealFor(area store.Area) seal {
	// Neither fails with a key of 32 bytes.
	block, _ := aes.NewCipher(k.derive("files\x00" + area.Run + "\x00" + area.Name))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return seal{aead}
}

// placeOf binds a chunk to its place, so that none can stand in for another.
func placeOf(content string, start int64) []byte { return fmt.Appendf(nil, "%s@%d", content, start) }

func (s seal) close(content string, start int64, plain []byte) store.Chunk {
	return store.Chunk{Content: content, Start: start, Sealed: s.aead.Seal([]byte{sealFormat}, nil, plain, placeOf(content, start))}
}

var errUnsealed = errors.New("it is damaged, or was sealed with another key")

func (s seal) open(chunk store.Chunk) ([]byte, error) {
	if len(chunk.Sealed) == 0 {
		return nil, errUnsealed
	}
	if format := int(chunk.Sealed[0]); format > sealFormat {
		return nil, &store.NewerError{What: "a stored file", Format: format, Known: sealFormat}
	}
	plain, err := s.aead.Open(nil, nil, chunk.Sealed[1:], placeOf(chunk.Content, chunk.Start))
	if err != nil {
		return nil, errUnsealed
	}
	return plain, nil
}
