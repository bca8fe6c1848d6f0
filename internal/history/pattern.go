package history

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"orchestrator/internal/result"
)

// Pattern finds the lines that match a regular expression, as grep does.
type Pattern struct {
	expression *regexp.Regexp
	// needles holds texts of which each match has one. Looking for them is many
	// times quicker than running the expression. It is empty where none is known.
	needles []string
	// folds says that case may not matter, and that the needles are folded.
	folds bool
}

// Compile reads a regular expression in Go's syntax.
func Compile(expression string) (*Pattern, error) {
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	pattern := &Pattern{compiled, needlesOf(tree), foldsCase(tree)}
	if pattern.folds {
		for i, needle := range pattern.needles {
			pattern.needles[i] = fold(needle)
		}
	}
	return pattern, nil
}

func foldsCase(tree *syntax.Regexp) bool {
	return tree.Flags&syntax.FoldCase != 0 || slices.ContainsFunc(tree.Sub, foldsCase)
}

func needlesOf(tree *syntax.Regexp) (needles []string) {
	switch tree.Op {
	case syntax.OpLiteral:
		return []string{string(tree.Rune)}
	case syntax.OpCapture, syntax.OpPlus:
		return needlesOf(tree.Sub[0])
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if other := needlesOf(part); shortest(other) > shortest(needles) {
				needles = other
			}
		}
	case syntax.OpAlternate:
		for _, choice := range tree.Sub {
			other := needlesOf(choice)
			if other == nil {
				return nil
			}
			needles = append(needles, other...)
		}
	}
	return needles
}

func shortest(needles []string) int {
	if len(needles) == 0 {
		return 0
	}
	return len(slices.MinFunc(needles, func(a, b string) int { return len(a) - len(b) }))
}

// fold gives one spelling to the texts that (?i) takes for equal.
func fold(text string) string {
	folded := []byte(text)
	var all byte
	for i, c := range folded {
		if all |= c; c-'A' < 26 {
			folded[i] = c + 'a' - 'A'
		}
	}
	if all < utf8.RuneSelf {
		return string(folded)
	}
	return strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return unicode.ToLower(least)
	}, text)
}

func (p *Pattern) mayMatch(text string) bool {
	if len(p.needles) == 0 {
		return true
	}
	if p.folds {
		text = fold(text)
	}
	return slices.ContainsFunc(p.needles, func(needle string) bool { return strings.Contains(text, needle) })
}

// firstMatch returns the first line of text that matches.
func (p *Pattern) firstMatch(text string) (line string, found bool) {
	if !p.mayMatch(text) {
		return "", false
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); p.mayMatch(line) && p.expression.MatchString(line) {
			return line, true
		}
	}
	return "", false
}

// excerpt cuts a long line down to the part around its match.
func (p *Pattern) excerpt(line string) string {
	const before, length = 80, 240
	if len(line) > length {
		if at := p.expression.FindStringIndex(line); at != nil && at[0] > before {
			line = "…" + strings.ToValidUTF8(line[at[0]-before:], "")
		}
	}
	return strings.Clone(result.OneLine(result.Clip(line, length)))
}
