package hcl

import (
	"errors"
	"fmt"
	"strings"

	"orchestrator/pipelines"
)

// Lab is the providers and secrets that a server lends to the pipelines that it runs.
type Lab struct {
	Providers []pipelines.Provider
	Secrets   []pipelines.Secret
}

// declareLab takes the lab's providers and secrets in place of the pipeline's own blocks.
func (l *loader) declareLab() {
	for _, secret := range l.Lab.Secrets {
		l.secrets[secret.Name] = secret
	}
	for _, lent := range l.Lab.Providers {
		l.providers.byName[lent.Name] = &provider{Provider: lent, lent: true}
	}
}

// refuseOutsideLab keeps a pipeline from any plugin that the server has not configured, which
// would run with whatever credentials the machine has.
func (l *loader) refuseOutsideLab(p *provider) error {
	if l.Lab == nil || p.lent || p.Name == defaultProvider {
		return nil
	}
	if len(l.Lab.Providers) == 0 {
		return errors.New("the server's configuration has no provider block, and a pipeline's own do not count there")
	}
	var names []string
	for _, lent := range l.Lab.Providers {
		names = append(names, lent.Name)
	}
	return fmt.Errorf("the server's configuration has only %s, and a pipeline's own provider blocks do not count there", strings.Join(names, ", "))
}

func (l *loader) helpWithSecret(name string) string {
	if l.Lab != nil {
		// The lab's names are not listed: this may be published on a pull request.
		return "Declare it in the server's configuration: a pipeline's own secret blocks do not count there."
	}
	return suggest(name, keysOf(l.secrets), `Declare it at the top level: secret "NAME" { env = "VARIABLE" }`)
}
