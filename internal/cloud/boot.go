package cloud

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"orchestrator/providers"
)

const (
	cloudInitUser = "orchestrator"
	ignitionUser  = "core"
)

var (
	setsHostKeys = regexp.MustCompile(`(?m)^ssh_keys\s*:|/etc/ssh/ssh_host_ed25519_key"`)
	isMIME       = regexp.MustCompile(`(?i)^(content-type|mime-version):`)
)

// Login is how to enter a node, and how to know it. It is kept with the machine from its birth.
type Login struct {
	User string
	// HostKey is empty if the pipeline's user data brings host keys of its own.
	HostKey string
}

// Boot is what a node needs at its first start.
type Boot struct {
	Login
	UserData []byte
	Ignition bool
}

// Extras are what one cloud needs at boot.
type Extras struct {
	// PowerOff, unless zero, is when the node turns itself off.
	PowerOff time.Time
	// GoogleAgent keeps Google's guest agent from replacing the host key.
	GoogleAgent bool
}

// setup is what is added to the pipeline's user data.
type setup struct {
	Login
	Extras
	authorizedKey, privateHostKey string
}

// NewBoot adds a user that admits the key, and a new host key, to a group's user data.
func NewBoot(shape Shape, authorizedKey string, extras Extras) (Boot, error) {
	add := setup{authorizedKey: strings.TrimSpace(authorizedKey), Extras: extras}
	own := bytes.TrimLeft(bytes.TrimPrefix(shape.UserData, []byte("\xef\xbb\xbf")), " \t\r\n")
	if !setsHostKeys.Match(own) {
		if err := add.generateHostKey(); err != nil {
			return Boot{}, fmt.Errorf("make a host key: %w", err)
		}
	}
	if !bytes.HasPrefix(own, []byte("{")) {
		add.User = cmp.Or(shape.SSHUser, cloudInitUser)
		return Boot{Login: add.Login, UserData: add.cloudInit(own)}, nil
	}
	add.User = cmp.Or(shape.SSHUser, ignitionUser)
	merged, err := add.ignition(own)
	if err != nil {
		return Boot{}, providers.Invalidf("nodes."+shape.Name+".user_data", "the user data of %s starts like Ignition, but %w", shape.Name, err)
	}
	return Boot{Login: add.Login, UserData: merged, Ignition: true}, nil
}

func (s *setup) generateHostKey() error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return err
	}
	s.privateHostKey, s.HostKey = string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	return nil
}

type cloudConfig struct {
	// Merge keeps what the pipeline's own part says, and adds to its lists.
	Merge    string            `json:"merge_how"`
	Users    []cloudUser       `json:"users"`
	HostKeys map[string]string `json:"ssh_keys,omitempty"`
	// DisableRoot would otherwise put a refusal in front of root's keys.
	DisableRoot *bool       `json:"disable_root,omitempty"`
	AtEachBoot  []string    `json:"bootcmd,omitempty"`
	Files       []cloudFile `json:"write_files,omitempty"`
}

type cloudFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	Append  bool   `json:"append"`
}

type cloudUser struct {
	Name  string   `json:"name"`
	Shell string   `json:"shell"`
	Sudo  string   `json:"sudo"`
	Keys  []string `json:"ssh_authorized_keys"`
}

func (s setup) cloudInit(own []byte) []byte {
	config := cloudConfig{
		Merge: "list(append)+dict(no_replace,recurse_list)+str()",
		Users: []cloudUser{{Name: s.User, Shell: "/bin/bash", Sudo: "ALL=(ALL) NOPASSWD:ALL", Keys: []string{s.authorizedKey}}},
	}
	if s.User == "root" {
		config.DisableRoot = new(false)
	}
	if s.HostKey != "" {
		config.HostKeys = map[string]string{"ed25519_private": s.privateHostKey, "ed25519_public": s.HostKey}
	}
	if s.GoogleAgent {
		config.Files = []cloudFile{{Path: "/etc/default/instance_configs.cfg", Content: "\n[InstanceSetup]\nset_host_keys = false\n", Append: true}}
	}
	if !s.PowerOff.IsZero() {
		config.AtEachBoot = []string{s.powerOffCommand()}
	}
	// Strings always encode, and JSON is YAML.
	text, _ := json.Marshal(config)
	ours := append([]byte("#cloud-config\n"), text...)
	if len(own) == 0 {
		return ours
	}

	boundary := Digest(string(own))[:32]
	var archive bytes.Buffer
	fmt.Fprintf(&archive, "Content-Type: multipart/mixed; boundary=\"%s\"\nMIME-Version: 1.0\n\n--%[1]s\n", boundary)
	switch {
	case isMIME.Match(own):
		archive.Write(own)
	case bytes.HasPrefix(own, []byte("\x1f\x8b")):
		writePart(&archive, "application/x-gzip", own)
	default:
		// cloud-init tells the kind of a plain part from its first line.
		writePart(&archive, "text/plain", own)
	}
	fmt.Fprintf(&archive, "\n--%s\n", boundary)
	writePart(&archive, "text/cloud-config", ours)
	fmt.Fprintf(&archive, "\n--%s--\n", boundary)
	return archive.Bytes()
}

func writePart(archive *bytes.Buffer, contentType string, body []byte) {
	fmt.Fprintf(archive, "Content-Type: %s\nContent-Transfer-Encoding: base64\n\n%s", contentType, base64.StdEncoding.EncodeToString(body))
}

// powerOffCommand counts from now, because a timer set for a moment in the past never fires.
func (s setup) powerOffCommand() string {
	return fmt.Sprintf(`left=$((%d - $(date +%%s))); systemd-run --no-block --unit=orchestrator-expiry --on-active=$((left > 0 ? left : 1)) systemctl poweroff`, s.PowerOff.Unix())
}
