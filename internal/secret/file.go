package secret

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

const (
	sniffed    = 8 << 10
	bufferSize = 256 << 10
	// deepestArchive bounds gzip inside gzip, of which a file can be made without end.
	deepestArchive = 3
)

var gzipMagic = []byte{0x1f, 0x8b, 8}

// Holds reports whether a file has a secret in it, or in what it unpacks to.
func (m *Masker) Holds(file io.Reader) (bool, error) {
	if m.Version() == 0 {
		return false, nil
	}
	return m.copyFile(nil, file, 0)
}

// CopyFile copies a file with its secrets hidden. In a binary file they keep their length.
// Gzip is unpacked and packed again, as far as it can be read.
func (m *Masker) CopyFile(to io.Writer, file io.Reader) error {
	_, err := m.copyFile(to, file, 0)
	return err
}

// copyFile only looks when there is no writer.
func (m *Masker) copyFile(to io.Writer, file io.Reader, depth int) (found bool, err error) {
	from := bufio.NewReaderSize(file, sniffed)
	start, _ := from.Peek(sniffed)
	if _, err := gzip.NewReader(bytes.NewReader(start)); err == nil && bytes.HasPrefix(start, gzipMagic) && depth < deepestArchive {
		return m.copyGzip(to, from, depth)
	}
	writer := &Writer{masker: m, to: to, binary: bytes.IndexByte(start, 0) >= 0}
	if to == nil {
		writer.to = io.Discard
	}
	buffer := make([]byte, min(bufferSize, 32*len(start)+1))
	for {
		n, readErr := from.Read(buffer)
		if _, err := writer.Write(buffer[:n]); err != nil || to == nil && writer.found {
			return writer.found, err
		}
		if readErr != nil {
			if err = writer.Close(); !errors.Is(readErr, io.EOF) {
				err = readErr
			}
			return writer.found, err
		}
	}
}

func (m *Masker) copyGzip(to io.Writer, from io.Reader, depth int) (bool, error) {
	unpacked, err := gzip.NewReader(from)
	if err != nil {
		return false, err
	}
	if to == nil {
		return m.copyFile(nil, untilBroken{unpacked}, depth+1)
	}
	packed := gzip.NewWriter(to)
	found, err := m.copyFile(packed, untilBroken{unpacked}, depth+1)
	return found, errors.Join(err, packed.Close())
}

// untilBroken ends where an archive is cut off or damaged.
type untilBroken struct{ io.Reader }

func (r untilBroken) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

// WellFormed reports whether a file is legal XML.
func WellFormed(file io.Reader) bool {
	for decoder := xml.NewDecoder(file); ; {
		if _, err := decoder.Token(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// CopyXML copies legal XML with the secrets in its text and attributes hidden, and its markup whole.
// It is for the rare secret that also matches markup, and it drops comments.
func (m *Masker) CopyXML(to io.Writer, file io.Reader) error {
	decoder, encoder := xml.NewDecoder(file), xml.NewEncoder(to)
	flat := func(name xml.Name) xml.Name {
		return xml.Name{Local: strings.TrimPrefix(name.Space+":"+name.Local, ":")}
	}
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return encoder.Close()
		}
		switch token := token.(type) {
		case xml.StartElement:
			for i, attribute := range token.Attr {
				token.Attr[i] = xml.Attr{Name: flat(attribute.Name), Value: m.Mask(attribute.Value)}
			}
			err = encoder.EncodeToken(xml.StartElement{Name: flat(token.Name), Attr: token.Attr})
		case xml.EndElement:
			err = encoder.EncodeToken(xml.EndElement{Name: flat(token.Name)})
		case xml.CharData:
			err = encoder.EncodeToken(xml.CharData(m.Mask(string(token))))
		}
		if err != nil {
			return err
		}
	}
}
