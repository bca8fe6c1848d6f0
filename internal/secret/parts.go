package secret

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	shortestSecret = 4
	// shortestLine applies to one line of several, which is more often a common word.
	shortestLine = 6
	// shortestToken is the length from which letters mixed with digits are taken for a credential.
	shortestToken = 16
)

var (
	commonWords = []string{"true", "false", "null", "none", "default", "enabled", "disabled"}
	// plainKeys describe a kubeconfig, a manifest or a cloud's credentials, and are in every other such file too.
	plainKeys = []string{"apiversion", "kind", "name", "namespace", "cluster", "user", "current-context", "type", "region", "output"}

	secretKey   = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|credential|auth$`)
	jsonField   = regexp.MustCompile(`"([^"\\]+)"\s*:\s*"((?:[^"\\]|\\.)*)"`)
	lineField   = regexp.MustCompile(`^(?:- |export )?"?([A-Za-z_][\w.-]*)"?\s*(?::\s+|:$|=\s*)(.*)$`)
	urlPassword = regexp.MustCompile(`://[^/\s:@]*:([^/\s@]+)@`)
	framing     = regexp.MustCompile(`^(-----(BEGIN|END) [A-Z0-9 ]+-----|\[[\w .-]+\])$`)
	unescape    = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\/`, "/")
)

// trivial reports whether masking a value would hide far more than the secret.
func trivial(value string) bool {
	return len(value) < shortestSecret || slices.Contains(commonWords, strings.ToLower(value))
}

// parts returns a secret, and each piece of it that a program might print alone:
// its lines, the credentials among its fields, and the password in a URL.
func parts(value string) []string {
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	if trivial(value) {
		return nil
	}
	found := []string{value}
	if !utf8.ValidString(value) {
		return found
	}
	for _, match := range urlPassword.FindAllStringSubmatch(value, -1) {
		found = append(found, match[1])
	}
	for _, match := range jsonField.FindAllStringSubmatch(value, -1) {
		found = append(found, fieldParts(match[1], unescape.Replace(match[2]))...)
	}
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		field := lineField.FindStringSubmatch(line)
		// The padding at the end of base64 is no assignment.
		if field != nil && (strings.Trim(field[2], "=") != "" || !strings.HasSuffix(line, "=")) {
			content := strings.Trim(strings.TrimSuffix(field[2], ","), `"'`)
			if trivial(content) || slices.Contains(plainKeys, strings.ToLower(field[1])) {
				continue
			}
			found = append(found, fieldParts(field[1], content)...)
		}
		if len(line) >= shortestLine && !framing.MatchString(line) {
			found = append(found, line)
		}
	}
	return slices.DeleteFunc(found, trivial)
}

func fieldParts(key, content string) []string {
	token := len(content) >= shortestToken && !strings.Contains(content, " ") && !strings.Contains(content, "://") &&
		strings.ContainsFunc(content, unicode.IsDigit) && strings.ContainsFunc(content, unicode.IsLetter)
	if !token && !secretKey.MatchString(key) {
		return nil
	}
	found := parts(content)
	// A registry's "auth" is USER:PASSWORD in base64.
	if decoded, err := base64.StdEncoding.DecodeString(content); err == nil && key == "auth" {
		if _, password, ok := strings.Cut(string(decoded), ":"); ok {
			found = append(found, password)
		}
	}
	return found
}

// shortestEncoded keeps a short secret from matching inside unrelated base64.
const shortestEncoded = 6

// encodings returns the base64 of a value at each of the three offsets at which it can lie in
// a longer text, less the characters that depend on its neighbours.
func encodings(value string) []string {
	found := []string{
		base64.StdEncoding.EncodeToString([]byte(value)),
		base64.StdEncoding.EncodeToString([]byte(value + "\n")),
	}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), value...))
		found = append(found, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
	}
	return slices.DeleteFunc(found, func(encoded string) bool { return len(encoded) < shortestEncoded })
}
