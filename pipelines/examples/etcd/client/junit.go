package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"time"
)

type suite struct {
	XMLName  xml.Name   `xml:"testsuite"`
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Seconds string   `xml:"time,attr"`
	Failure *failure `xml:"failure"`
}

type failure struct {
	Message string `xml:"message,attr"`
}

// test runs one case and records its outcome.
func (s *suite) test(name string, run func() error) {
	began := time.Now()
	err := run()
	outcome := testCase{Name: name, Class: "etcd", Seconds: fmt.Sprintf("%.3f", time.Since(began).Seconds())}
	if err != nil {
		outcome.Failure = &failure{err.Error()}
		s.Failures++
		fmt.Printf("FAIL %s: %v\n", name, err)
	} else {
		fmt.Printf("ok   %s\n", name)
	}
	s.Tests++
	s.Cases = append(s.Cases, outcome)
}

func (s *suite) save(path string) error {
	text, err := xml.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte(xml.Header), text...), 0o644)
}
