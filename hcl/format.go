package hcl

import "github.com/hashicorp/hcl/v2/hclwrite"

// Format returns a file's text in the standard layout, as UTF-8 with LF line ends.
// It returns nil if the text cannot be parsed. name is only for diagnostics.
func Format(name string, content []byte) ([]byte, Diagnostics) {
	l := newLoader(Options{})
	if len(content) > maxFileBytes {
		return nil, Diagnostics{{File: name, Summary: "Past a limit", Detail: "A file may hold at most 16 MiB. Split it."}}
	}
	if l.parse(name, normalize(content)) == nil {
		return nil, l.diagnostics()
	}
	if len(content) == 0 {
		return content, nil
	}
	return hclwrite.Format(l.sources[name]), nil
}
