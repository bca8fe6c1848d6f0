package server

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orchestrator/hcl"
	"orchestrator/internal/github"
	"orchestrator/internal/store"
)

const shortestToken = 16

// inherited names the variables that steps get from the server's environment.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// StepEnviron returns the environment that steps start from. Call it after New, which takes the
// server's own credentials out of the process's.
func StepEnviron(config *hcl.Server) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(inherited, name) && !slices.Contains(config.PassEnv, name)
	})
}

// vault reads credentials, and gathers what is wrong with them.
type vault struct {
	variables []string
	problems  []error
}

func (v *vault) read(credential hcl.Credential) string {
	value, place := credential.Value, ""
	switch {
	case credential.Env != "":
		value, place = os.Getenv(credential.Env), "the variable "+credential.Env
		v.variables = append(v.variables, credential.Env)
	case credential.File != "":
		content, err := os.ReadFile(credential.File)
		if err != nil {
			v.problems = append(v.problems, fmt.Errorf("%s: %w", credential.Name, err))
			return ""
		}
		value, place = string(content), credential.File
	}
	if value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")); value == "" && place != "" {
		v.problems = append(v.problems, fmt.Errorf("%s: %s is empty or not set", credential.Name, place))
	}
	return value
}

// close takes the variables out of the environment, which plugins and git inherit.
func (v *vault) close() error {
	for _, name := range v.variables {
		v.problems = append(v.problems, os.Unsetenv(name))
	}
	return errors.Join(append(v.problems, concealProcess())...)
}

// ReadCredentials returns the texts of credentials, and takes their variables out of the environment.
func ReadCredentials(credentials ...hcl.Credential) (texts []string, err error) {
	var v vault
	for _, credential := range credentials {
		texts = append(texts, v.read(credential))
	}
	return texts, v.close()
}

func (s *Server) readCredentials() error {
	var v vault
	tokens := s.config.Tokens
	if len(tokens) == 0 {
		path := filepath.Join(s.dir, "token")
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			v.problems = append(v.problems, store.WritePrivate(path, []byte(rand.Text()+"\n")))
		}
		tokens = []hcl.Token{{Credential: hcl.Credential{Name: "admin", File: path}, Apply: true}}
		s.log.Info("the configuration has no token block, so the server keeps a token of its own", "file", path)
	}
	for _, config := range tokens {
		name := config.Name
		config.Name = "token " + name
		value := v.read(config.Credential)
		if value != "" && len(value) < shortestToken {
			v.problems = append(v.problems, fmt.Errorf("token %s has fewer than %d characters: make one with `openssl rand -hex 32`", name, shortestToken))
		}
		s.tokens = append(s.tokens, token{name, sha256.Sum256([]byte(value)), config.ReadOnly, config.Apply})
	}
	s.targets = map[string]string{}
	for _, config := range s.config.Notify {
		name := config.Name
		config.Name = "notify " + name
		s.targets[name] = v.read(config)
		if parsed, err := url.Parse(s.targets[name]); s.targets[name] != "" && (err != nil || parsed.Host == "" || !strings.HasPrefix(parsed.Scheme, "http")) {
			v.problems = append(v.problems, fmt.Errorf("notify %s: its URL does not start with https:// or http://", name))
		}
	}
	s.readGitHub(&v)
	return v.close()
}

func (s *Server) readGitHub(v *vault) {
	config := s.config.GitHub
	if config == nil {
		return
	}
	before := len(v.problems)
	credentials := github.Credentials{Token: v.read(config.Token), AppID: config.AppID, Key: v.read(config.Key)}
	s.webhookSecret, s.repositories = v.read(config.WebhookSecret), map[string]*github.Repository{}
	for _, source := range s.config.Sources {
		if source.Repository == "" || len(v.problems) > before {
			continue
		}
		repository, err := github.Open(config.API, source.Repository, credentials)
		if s.repositories[source.Name] = repository; err != nil {
			v.problems = append(v.problems, err)
		}
	}
}
