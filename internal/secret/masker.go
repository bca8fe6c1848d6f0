package secret

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"
)

// Replacement stands where a secret was. It needs no escape in XML or JSON.
const Replacement = "***"

// Masker hides a growing set of secrets. Its zero value hides none, and it is safe for concurrent use.
type Masker struct {
	mutex    sync.Mutex
	values   map[string]bool
	patterns map[pattern]bool
	index    atomic.Pointer[index]
}

// index finds the patterns that may begin with two bytes.
type index struct {
	version  int
	possible [1 << 16]bool
	byPair   map[uint16][]pattern
}

// Add hides these secrets from now on, in streams that are already open too. It returns those that were new.
func (m *Masker) Add(values ...string) (added []string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.values == nil {
		m.values, m.patterns = map[string]bool{}, map[pattern]bool{}
	}
	before := len(m.patterns)
	for _, value := range values {
		if m.values[value] {
			continue
		}
		m.values[value] = true
		added = append(added, value)
		for _, part := range parts(value) {
			m.patterns[pattern{text: part}] = true
			for _, encoded := range encodings(part) {
				m.patterns[pattern{text: encoded, base64: true}] = true
			}
		}
	}
	if len(m.patterns) > before {
		m.index.Store(newIndex(m.patterns))
	}
	return added
}

// Version is 0 while there is nothing to hide, and grows with each new secret.
func (m *Masker) Version() int {
	if index := m.index.Load(); index != nil {
		return index.version
	}
	return 0
}

// Mask returns a text with its secrets hidden.
func (m *Masker) Mask(text string) string {
	if m.Version() == 0 {
		return text
	}
	var masked strings.Builder
	writer := m.Writer(&masked)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return masked.String()
}

func newIndex(patterns map[pattern]bool) *index {
	x := &index{version: len(patterns), byPair: map[uint16][]pattern{}}
	for p := range patterns {
		for _, key := range p.pairs() {
			x.possible[key] = true
			x.byPair[key] = append(x.byPair[key], p)
		}
	}
	return x
}

// pairs returns the first two bytes of every way to write the pattern.
func (p pattern) pairs() (pairs []uint16) {
	firsts, seconds := p.spellings(0), p.spellings(1)
	if p.base64 {
		seconds += "\r\n" + escapeLeads
	} else if !plain(p.text[1]) {
		seconds += escapeLeads
	}
	if _, size := utf8.DecodeRuneInString(p.text); !plain(p.text[0]) {
		escapes := escapesOf(p.text[:size])
		for i, first := range escapes.keys {
			for _, second := range escapes.children[i].keys {
				pairs = append(pairs, pair(first, second), pair(first, byte(unicode.ToUpper(rune(second)))))
			}
		}
	}
	for _, first := range []byte(firsts) {
		for _, second := range []byte(seconds) {
			pairs = append(pairs, pair(first, second))
		}
	}
	slices.Sort(pairs)
	return slices.Compact(pairs)
}

// spellings returns the bytes that can stand, unescaped, for one byte of the pattern.
func (p pattern) spellings(i int) string {
	if p.base64 && urlAlphabet[p.text[i]] != 0 {
		return p.text[i:i+1] + string(urlAlphabet[p.text[i]])
	}
	return p.text[i : i+1]
}

func pair(first, second byte) uint16 { return uint16(first) | uint16(second)<<8 }

// skip returns the first position from which a pattern may begin. The last byte always may.
func (x *index) skip(text []byte, at int) int {
	for ; at+1 < len(text); at++ {
		if x.possible[pair(text[at], text[at+1])] {
			break
		}
	}
	return at
}

// longest returns the end of the longest secret that begins at a position, or 0,
// and whether more text could change the answer.
func (x *index) longest(text []byte, at int) (end int, starved bool) {
	if at+1 == len(text) {
		for second := range 256 {
			starved = starved || x.possible[pair(text[at], byte(second))]
		}
		return 0, starved
	}
	r := reader{text: text}
	for _, p := range x.byPair[pair(text[at], text[at+1])] {
		end = max(end, r.match(p, at))
	}
	return end, r.starved
}
