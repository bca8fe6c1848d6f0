package hcl

import "orchestrator/pipelines"

func (l *loader) declareSecret(b *block) {
	b.exactlyOne("env", "file")
	secret := pipelines.Secret{Name: b.label, Env: b.filled("env"), File: b.filled("file")}
	if secret.Env != "" && !variablePattern.MatchString(secret.Env) {
		// The text is not repeated: it may be the secret itself.
		l.errorf(b.at, "Invalid variable name", `env takes the name of the variable that holds the secret, without a dollar sign, such as "PULL_SECRET".`)
	}
	if l.declarations.claim(b, "secret", b.label) {
		l.secrets[b.label] = secret
	}
}

// secrets reads a block's secrets attribute. env is its plain variables, which they must not repeat.
func (b *block) secrets(env map[string]string) map[string]pipelines.Secret {
	named := b.variables("secrets")
	if len(named) == 0 {
		return nil
	}
	secrets := make(map[string]pipelines.Secret, len(named))
	for _, variable := range keysOf(named) {
		name := named[variable]
		secret, ok := b.l.secrets[name]
		if !ok {
			b.l.errorf(b.rangeOfKey("secrets", variable), "Unknown secret", "There is no secret %q. %s", name, b.l.helpWithSecret(name))
		}
		if _, both := env[variable]; both {
			b.l.errorf(b.rangeOfKey("secrets", variable), "Conflicting attributes", "%s is set in both env and secrets. Keep one.", variable)
		}
		secrets[variable] = secret
	}
	return secrets
}
