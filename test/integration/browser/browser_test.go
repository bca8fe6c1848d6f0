//go:build integration

package browser

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"orchestrator/internal/clitest"
)

var (
	// browser is the one Chromium of all tests, and report the file that they look at.
	browser context.Context
	report  string
)

func TestMain(m *testing.M) {
	if err := runWithBrowser(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithBrowser(m *testing.M) error {
	dir, err := os.MkdirTemp("", "browser")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	apply := exec.Command("orchestrator", "apply", "testdata", "--out", filepath.Join(dir, "out"))
	apply.Env = append(os.Environ(), clitest.Isolated(dir)...)
	if output, err := apply.CombinedOutput(); apply.ProcessState.ExitCode() != 1 {
		return errors.Join(fmt.Errorf("apply should exit with 1:\n%s", output), err)
	}
	report = (&url.URL{Scheme: "file", Path: filepath.Join(dir, "out", "report.html")}).String()

	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.UserDataDir(filepath.Join(dir, "profile")), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	defer release()
	var cancel context.CancelFunc
	browser, cancel = chromedp.NewContext(allocator)
	defer cancel()
	if err := chromedp.Do(browser); err != nil {
		return fmt.Errorf("start Chromium: %w", err)
	}
	m.Run()
	return chromedp.Cancel(browser)
}

type page struct {
	*testing.T
	ctx context.Context
}

// open loads the report in a new tab. The test fails if the page throws, logs an error or asks for anything but a file.
func open(t *testing.T, fragment string) page { return visit(t, report+fragment, "file:") }

// visit is open for any page, which may ask for what starts with home. The errors that hold an expected text are let pass.
func visit(t *testing.T, address, home string, expected ...string) page {
	ctx, closeTab := chromedp.NewContext(browser)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	p := page{t, ctx}
	p.do()
	complaints := make(chan string, 100)
	complain := func(text string) {
		if slices.ContainsFunc(expected, func(words string) bool { return strings.Contains(text, words) }) {
			return
		}
		select {
		case complaints <- text:
		default:
		}
	}
	err := chromedp.Listen(ctx, func(event any) {
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			complain(event.ExceptionDetails.Text + " " + event.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			complain(event.Entry.Text)
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(event.Request.URL, home) {
				complain("a request for " + event.Request.URL)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		closeTab()
		for len(complaints) > 0 {
			t.Error("the browser reports:", <-complaints)
		}
	})
	p.do(chromedp.Navigate(address))
	return p
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.Fatal(err)
	}
}

func eval[T any](p page, expression string) T {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		p.Fatalf("%s: %v", expression, err)
	}
	return value
}

// shows waits until an element's visible text has all of these in it.
func (p page) shows(selector string, texts ...string) {
	p.Helper()
	visible := fmt.Sprintf("(document.querySelector(%q)?.innerText ?? '')", selector)
	for _, text := range texts {
		for deadline := time.Now().Add(30 * time.Second); !eval[bool](p, fmt.Sprintf("%s.includes(%q)", visible, text)); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				p.Fatalf("%s does not show %q, but:\n%s", selector, text, eval[string](p, visible))
			}
		}
	}
}
