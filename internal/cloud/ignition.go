package cloud

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// object is JSON of which only some keys are changed.
type object = map[string]json.RawMessage

type ignitionConfig struct {
	Ignition struct {
		Version string `json:"version"`
	} `json:"ignition"`
	Passwd struct {
		Users []ignitionAccount `json:"users"`
	} `json:"passwd"`
	Storage struct {
		Files []ignitionFile `json:"files,omitempty"`
	} `json:"storage"`
	Systemd struct {
		Units []ignitionUnit `json:"units,omitempty"`
	} `json:"systemd"`
}

type ignitionAccount struct {
	Name string   `json:"name"`
	Keys []string `json:"sshAuthorizedKeys"`
}

type ignitionFile struct {
	Path      string         `json:"path"`
	Mode      int            `json:"mode"`
	Overwrite bool           `json:"overwrite"`
	Contents  ignitionSource `json:"contents"`
}

type ignitionSource struct {
	Source string `json:"source"`
}

type ignitionUnit struct {
	Name     string `json:"name"`
	Enabled  bool   `json:"enabled,omitempty"`
	Contents string `json:"contents"`
}

func inline(content []byte) ignitionSource {
	return ignitionSource{Source: "data:;base64," + base64.StdEncoding.EncodeToString(content)}
}

// ignition adds one entry to the configs that the pipeline's own one merges, and leaves the rest to Ignition.
func (s setup) ignition(own []byte) ([]byte, error) {
	var parsed struct {
		Ignition struct {
			Version string
			Config  struct {
				Merge   []json.RawMessage
				Replace ignitionSource
			}
		}
	}
	var top struct{ Ignition object }
	var whole object
	for _, err := range []error{json.Unmarshal(own, &parsed), json.Unmarshal(own, &top), json.Unmarshal(own, &whole)} {
		if err != nil {
			return nil, fmt.Errorf("is not valid: %w", err)
		}
	}
	if version := parsed.Ignition.Version; !strings.HasPrefix(version, "3.") {
		return nil, fmt.Errorf("its ignition.version is %q: use version 3", version)
	}
	if parsed.Ignition.Config.Replace.Source != "" {
		return nil, fmt.Errorf("its ignition.config.replace would drop the SSH keys: use ignition.config.merge")
	}

	var added ignitionConfig
	added.Ignition.Version = parsed.Ignition.Version
	added.Passwd.Users = []ignitionAccount{{Name: s.User, Keys: []string{s.authorizedKey}}}
	if s.HostKey != "" {
		added.Storage.Files = []ignitionFile{
			{Path: "/etc/ssh/ssh_host_ed25519_key", Mode: 0o600, Overwrite: true, Contents: inline([]byte(s.privateHostKey))},
			{Path: "/etc/ssh/ssh_host_ed25519_key.pub", Mode: 0o644, Overwrite: true, Contents: inline([]byte(s.HostKey + "\n"))},
		}
	}
	if !s.PowerOff.IsZero() {
		added.Systemd.Units = []ignitionUnit{
			{Name: "orchestrator-expiry.service", Contents: "[Service]\nExecStart=/usr/bin/systemctl poweroff\n"},
			{Name: "orchestrator-expiry.timer", Enabled: true, Contents: "[Timer]\nPersistent=true\nOnCalendar=" +
				s.PowerOff.UTC().Format("2006-01-02 15:04:05") + " UTC\n[Install]\nWantedBy=timers.target\n"},
		}
	}
	merge := append(parsed.Ignition.Config.Merge, encode(inline(encode(added))))
	top.Ignition["config"] = encode(object{"merge": encode(merge)})
	whole["ignition"] = encode(top.Ignition)
	return encode(whole), nil
}

// encode is for plain data and for JSON that has been parsed, which always encode.
func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}
