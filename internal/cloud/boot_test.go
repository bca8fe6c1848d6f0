package cloud

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"orchestrator/providers"
)

func boot(userData string) (Boot, error) {
	return NewBoot(Shape{NodeGroup: providers.NodeGroup{Name: "g", UserData: []byte(userData)}}, "ssh-ed25519 KEY\n", Extras{PowerOff: time.Unix(1_800_000_000, 0)})
}

func partsOf(t *testing.T, archive []byte) (parts []string) {
	t.Helper()
	message, err := mail.ReadMessage(bytes.NewReader(archive))
	if err != nil {
		t.Fatal(err)
	}
	_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	reader := multipart.NewReader(message.Body, parameters["boundary"])
	for part, err := reader.NextPart(); err == nil; part, err = reader.NextPart() {
		text, _ := io.ReadAll(base64.NewDecoder(base64.StdEncoding, part))
		parts = append(parts, string(text))
	}
	return parts
}

func TestCloudInitKeepsTheUsersPartAndAddsAPinnedKey(t *testing.T) {
	const own = "#!/bin/sh\necho --é--\n"
	got, err := boot("\ufeff\n" + own)
	if err != nil {
		t.Fatal(err)
	}
	parts := partsOf(t, got.UserData)
	var config cloudConfig
	if len(parts) != 2 || parts[0] != own || json.Unmarshal([]byte(strings.TrimPrefix(parts[1], "#cloud-config\n")), &config) != nil {
		t.Fatalf("the parts are %q", parts)
	}
	key, err := ssh.ParsePrivateKey([]byte(config.HostKeys["ed25519_private"]))
	if err != nil || string(ssh.MarshalAuthorizedKey(key.PublicKey())) != got.HostKey+"\n" {
		t.Errorf("the node's key is not the pinned one: %v", err)
	}
	if user := config.Users[0]; user.Name != got.User || user.Keys[0] != "ssh-ed25519 KEY" || !strings.Contains(config.AtEachBoot[0], "1800000000") {
		t.Errorf("got %+v", config)
	}
}

func TestUsersOwnHostKeysAreLeftAlone(t *testing.T) {
	got, err := boot("#cloud-config\nssh_keys:\n  rsa_private: x\n")
	if err != nil || got.HostKey != "" || strings.Contains(partsOf(t, got.UserData)[1], "ed25519_private") {
		t.Errorf("got %+v: %v", got.Login, err)
	}
}

func TestIgnitionGetsOneMoreConfigToMerge(t *testing.T) {
	got, err := boot(`{"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "https://a"}]}, "timeouts": {"httpTotal": 5}}, "storage": {}}`)
	var config struct {
		Ignition struct {
			Config   struct{ Merge []ignitionSource }
			Timeouts struct{ HTTPTotal int }
		}
		Storage *struct{}
	}
	if err != nil || json.Unmarshal(got.UserData, &config) != nil || got.User != "core" {
		t.Fatalf("got %s: %v", got.UserData, err)
	}
	merge := config.Ignition.Config.Merge
	if len(merge) != 2 || merge[0].Source != "https://a" || config.Ignition.Timeouts.HTTPTotal != 5 || config.Storage == nil {
		t.Fatalf("got %s", got.UserData)
	}
	added, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(merge[1].Source, "data:;base64,"))
	for _, want := range []string{`"version":"3.2.0"`, "ssh-ed25519 KEY", "/etc/ssh/ssh_host_ed25519_key", "OnCalendar=2027-01-15 08:00:00 UTC"} {
		if !bytes.Contains(added, []byte(want)) {
			t.Errorf("%s lacks %s", added, want)
		}
	}
}

func TestBadIgnitionIsInvalid(t *testing.T) {
	for text, want := range map[string]string{
		`{`: "not valid", `{"ignition": null}`: "use version 3", `{"ignition": {"version": "2.2.0"}}`: "use version 3",
		`{"ignition": {"version": "3.0.0", "config": {"replace": {"source": "https://a"}}}}`: "use ignition.config.merge",
	} {
		if _, err := boot(text); providers.ClassOf(err) != providers.Invalid || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
