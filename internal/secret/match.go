package secret

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// longestGap is the most indentation after a line break inside base64.
const longestGap = 64

var urlAlphabet = [utf8.RuneSelf]byte{'+': '-', '/': '_'}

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
		_, size := utf8.DecodeRuneInString(p.text[i:])
		next = next[:0]
		for _, at := range positions {
			if p.base64 && i > 0 {
				at = r.afterBreak(at)
			}
			next = r.char(next, at, p.text[i:i+size])
			if p.base64 && urlAlphabet[p.text[i]] != 0 && r.is(at, urlAlphabet[p.text[i]]) {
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

// afterBreak skips a line break, plain or escaped, and the indentation after it.
func (r *reader) afterBreak(at int) int {
	var buffer [2]int
	from := at
	for _, char := range []string{"\r", "\n"} {
		if ends := r.char(buffer[:0], at, char); len(ends) > 0 {
			at = ends[0]
		}
	}
	for at > from && at-from < longestGap && (r.is(at, ' ') || r.is(at, '\t')) {
		at++
	}
	return at
}

// char appends the end of each way in which one character is written at a position.
func (r *reader) char(ends []int, at int, char string) []int {
	literal := true
	for i := 0; literal && i < len(char); i++ {
		literal = r.is(at+i, char[i])
	}
	if literal {
		ends = append(ends, at+len(char))
	}
	if plain(char[0]) || at >= len(r.text) || strings.IndexByte(escapeLeads, r.text[at]) < 0 {
		return ends
	}
	for node := escapesOf(char); node != nil && len(node.keys) > 0; at++ {
		if at == len(r.text) {
			r.starved = true
			break
		}
		if node = node.child(r.text[at]); node != nil && node.whole {
			ends = append(ends, at+1)
		}
	}
	return ends
}
