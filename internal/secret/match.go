package secret

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// escapeLeads are the bytes with which an escaped character can begin.
	escapeLeads = `\&%+'`
	// escapeDepth allows for an escape inside an escape, such as JSON inside XML.
	escapeDepth = 2
	// longestGap is the most indentation after a line break inside base64.
	longestGap = 64
)

var (
	entities    = map[rune]string{'<': "lt", '>': "gt", '&': "amp", '"': "quot", '\'': "apos"}
	backslashed = map[rune]byte{'\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f'}
	urlAlphabet = map[rune]byte{'+': '-', '/': '_'}
)

// pattern is a text in which any character but an ASCII letter or digit may be escaped.
// Encoders differ in which characters they escape and how, so no list of forms would do.
type pattern struct {
	text string
	// base64 also admits the URL alphabet and line breaks.
	base64 bool
}

func plain(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 26 }

// reader follows every reading of a text at once: "&amp;" may be one character or five.
type reader struct {
	text []byte
	// starved is set when a reading ran into the end of the text.
	starved bool
}

// match returns the end of the longest occurrence that begins at a position, or 0.
func (r *reader) match(p pattern, from int) int {
	var buffers [2][8]int
	positions, next := append(buffers[0][:0], from), buffers[1][:0]
	for i := 0; i < len(p.text); {
		if at := positions[0]; len(positions) == 1 && at < len(r.text) && plain(p.text[i]) {
			if r.text[at] == p.text[i] {
				positions[0]++
				i++
				continue
			} else if !p.base64 || plain(r.text[at]) {
				return 0
			}
		}
		char, size := utf8.DecodeRuneInString(p.text[i:])
		next = next[:0]
		for _, at := range positions {
			if p.base64 && i > 0 {
				at = r.afterBreak(at)
			}
			next = r.char(next, at, p.text[i:i+size], escapeDepth)
			if other, ok := urlAlphabet[char]; ok && p.base64 && r.is(at, other) {
				next = append(next, at+1)
			}
		}
		if len(next) == 0 {
			return 0
		}
		slices.Sort(next)
		positions, next = slices.Compact(next), positions
		i += size
	}
	return positions[len(positions)-1]
}

func (r *reader) is(at int, c byte) bool {
	if at >= len(r.text) {
		r.starved = true
		return false
	}
	return r.text[at] == c
}

// has compares with a word in lower case, ignoring the text's case.
func (r *reader) has(at int, word string) bool {
	for i := range len(word) {
		if c := word[i]; !r.is(at+i, c) && (c < 'a' || !r.is(at+i, c-0x20)) {
			return false
		}
	}
	return true
}

// afterBreak skips a line break, plain or escaped, and the indentation after it.
func (r *reader) afterBreak(at int) int {
	from := at
	for _, char := range []string{"\r", "\n"} {
		if ends := r.char(nil, at, char, 1); len(ends) > 0 {
			at = ends[0]
		}
	}
	for at > from && at-from < longestGap && (r.is(at, ' ') || r.is(at, '\t')) {
		at++
	}
	return at
}

// char appends the end of each way in which one character is written at a position.
func (r *reader) char(ends []int, at int, char string, depth int) []int {
	literal := true
	for i := 0; literal && i < len(char); i++ {
		literal = r.is(at+i, char[i])
	}
	if literal {
		ends = append(ends, at+len(char))
	}
	if depth == 0 || plain(char[0]) || at >= len(r.text) || strings.IndexByte(escapeLeads, r.text[at]) < 0 {
		return ends
	}
	for _, escape := range escapes(char) {
		ends = append(ends, r.escape(at, escape, depth-1)...)
	}
	return ends
}

// escape returns the ends of one escape, whose own punctuation may be escaped in turn.
func (r *reader) escape(at int, escape string, depth int) []int {
	positions := []int{at}
	for i := 0; i < len(escape) && len(positions) > 0; i++ {
		var next []int
		for _, at := range positions {
			if !plain(escape[i]) {
				next = r.char(next, at, escape[i:i+1], depth)
			} else if r.has(at, escape[i:i+1]) {
				next = append(next, at+1)
			}
		}
		positions = next
	}
	return positions
}

var asciiEscapes = func() (table [utf8.RuneSelf][]string) {
	for c := range table {
		table[c] = spellEscapes(string(rune(c)))
	}
	return table
}()

func escapes(char string) []string {
	if char[0] < utf8.RuneSelf {
		return asciiEscapes[char[0]]
	}
	return spellEscapes(char)
}

// spellEscapes lists how URLs, JSON, XML and shells write a character, in lower case.
func spellEscapes(char string) []string {
	var percent, unicode string
	for i := range len(char) {
		percent += "%" + hex(int(char[i]), 2)
	}
	code, _ := utf8.DecodeRuneInString(char)
	for _, unit := range utf16.AppendRune(nil, code) {
		unicode += `\u` + hex(int(unit), 4)
	}
	found := []string{percent, unicode, "&#" + strconv.Itoa(int(code)) + ";", "&#x" + hex(int(code), 1) + ";"}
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

func hex(value, width int) string {
	digits := strconv.FormatInt(int64(value), 16)
	return strings.Repeat("0", max(0, width-len(digits))) + digits
}
