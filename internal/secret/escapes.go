package secret

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// escapeLeads are the bytes with which an escaped character can begin.
const escapeLeads = `\&%+'`

var (
	entities    = map[rune]string{'<': "lt", '>': "gt", '&': "amp", '"': "quot", '\'': "apos"}
	backslashed = map[rune]byte{'\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f'}
)

// trie holds texts in lower case.
type trie struct {
	keys     []byte
	children []*trie
	whole    bool
}

func (t *trie) child(key byte) *trie {
	if key-'A' < 26 {
		key |= 0x20
	}
	if i := bytes.IndexByte(t.keys, key); i >= 0 {
		return t.children[i]
	}
	return nil
}

func (t *trie) add(text string) {
	for _, key := range []byte(strings.ToLower(text)) {
		if t.child(key) == nil {
			t.keys, t.children = append(t.keys, key), append(t.children, &trie{})
		}
		t = t.child(key)
	}
	t.whole = true
}

var (
	asciiEscapes = func() (table [utf8.RuneSelf]func() *trie) {
		for c := range table {
			table[c] = sync.OnceValue(func() *trie { return newEscapes(string(rune(c))) })
		}
		return table
	}()
	otherEscapes sync.Map
)

// escapesOf returns the ways to write one character with an escape.
func escapesOf(char string) *trie {
	if char[0] < utf8.RuneSelf {
		return asciiEscapes[char[0]]()
	}
	known, ok := otherEscapes.Load(char)
	if !ok {
		known, _ = otherEscapes.LoadOrStore(char, newEscapes(char))
	}
	return known.(*trie)
}

// newEscapes also allows for an escape inside an escape, such as JSON inside XML.
func newEscapes(char string) *trie {
	escapes := &trie{}
	for _, escape := range spell(char) {
		escapes.add(escape)
		escapes.add(url.QueryEscape(escape))
		lead, rests := escape[:1], []string{escape[1:]}
		if escape[1:] == char {
			rests = append(rests, spell(char)...)
		}
		for _, spelled := range append(spell(lead), lead) {
			for _, rest := range rests {
				escapes.add(spelled + strings.ReplaceAll(rest, `\ud`, spelled+"ud"))
			}
		}
	}
	return escapes
}

// spell lists how URLs, JSON, XML and shells write a character.
func spell(char string) []string {
	var percent, hex, octal, unicode string
	for _, c := range []byte(char) {
		percent += fmt.Sprintf("%%%02x", c)
		hex += fmt.Sprintf(`\x%02x`, c)
		octal += fmt.Sprintf(`\%03o`, c)
	}
	code, _ := utf8.DecodeRuneInString(char)
	for _, unit := range utf16.AppendRune(nil, code) {
		unicode += fmt.Sprintf(`\u%04x`, unit)
	}
	found := []string{percent, hex, octal, unicode, fmt.Sprintf("&#%d;", code), fmt.Sprintf("&#x%x;", code)}
	if name, ok := entities[code]; ok {
		found = append(found, "&"+name+";")
	}
	if letter, ok := backslashed[code]; ok {
		found = append(found, `\`+string(letter))
	} else if code < utf8.RuneSelf {
		found = append(found, `\`+char)
	}
	switch code {
	case ' ':
		found = append(found, "+")
	case '\'':
		found = append(found, `'\''`, "&#039;")
	}
	return found
}
