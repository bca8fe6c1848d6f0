package images

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"path"
	"strings"
)

// underUsr returns a path as it is once /bin, /sbin and /lib are links into /usr.
func underUsr(name string) string {
	name = path.Clean("/" + name)[1:]
	switch top, _, _ := strings.Cut(name, "/"); top {
	case "bin", "sbin", "lib", "lib64":
		return "usr/" + name
	}
	return name
}

// readPrograms returns the programs and libraries in some packages.
func readPrograms(ctx context.Context, debs []string) (tree, error) {
	all := tree{}
	for _, deb := range debs {
		err := walkPackage(ctx, deb, func(header *tar.Header, content io.Reader) error {
			name := underUsr(header.Name)
			switch {
			case strings.HasPrefix(name, "usr/share/") || strings.Contains(name, "/gconv/"):
			case header.Typeflag == tar.TypeSymlink:
				all[name] = node{modeLink | 0o777, []byte(header.Linkname)}
			case header.Typeflag == tar.TypeLink:
				all[name] = all[underUsr(header.Linkname)]
			case header.Typeflag == tar.TypeReg:
				data, err := io.ReadAll(content)
				all[name] = node{modeRegular | 0o755, data}
				return err
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// take copies a program or library from another tree, with its loader and the libraries that it needs.
// A name without a slash is a library's.
func (t tree) take(from tree, name string) error {
	if !strings.Contains(name, "/") {
		for candidate := range from {
			if found, _ := path.Match("usr/lib/*-linux-*/"+name, candidate); found {
				name = candidate
				break
			}
		}
	}
	name = underUsr(name)
	if _, taken := t[name]; taken {
		return nil
	}
	n, ok := from[name]
	if !ok {
		return fmt.Errorf("no package holds %s", name)
	}
	t.add(name, n.mode, n.data)
	if n.mode&modeType == modeLink {
		target := string(n.data)
		if !path.IsAbs(target) {
			target = path.Join(path.Dir(name), target)
		}
		return t.take(from, target)
	}
	needs, err := dependencies(n.data)
	if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	for _, need := range needs {
		if err := t.take(from, need); err != nil {
			return err
		}
	}
	return nil
}

func dependencies(program []byte) ([]string, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	needs, err := file.ImportedLibraries()
	if section := file.Section(".interp"); section != nil && err == nil {
		var loader []byte
		loader, err = section.Data()
		needs = append(needs, string(bytes.TrimRight(loader, "\x00")))
	}
	return needs, err
}
