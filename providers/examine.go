package providers

import "context"

// Examiner is a provider that tells `orchestrator doctor` what it needs of this machine.
type Examiner interface {
	// Examine looks at files, programs and variables. It contacts nothing and starts no service.
	// The options are a provider block's, or none at all, even where some are required.
	Examine(ctx context.Context, options Options) ([]Need, error)
}

// Need is one thing that a provider needs of this machine.
type Need struct {
	// Name is short, such as "credentials".
	Name string `json:"name"`
	// Found says what is there, or what is wrong. It never holds a secret.
	Found string `json:"found"`
	// Fix says what to do. It is empty when the need is met.
	Fix string `json:"fix,omitempty"`
	// Optional says that some clusters do without it.
	Optional bool `json:"optional,omitempty"`
}
