package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"orchestrator/providers"
)

// Examine implements providers.Examiner. It reads the files of the standard chain itself, since the chain ends at the metadata server.
func (*Provider) Examine(context.Context, providers.Options) ([]providers.Need, error) {
	named := os.Getenv("GOOGLE_APPLICATION_CREDENTIALS")
	path := cmp.Or(named, filepath.Join(os.Getenv("HOME"), ".config", "gcloud", "application_default_credentials.json"))
	need := providers.Need{
		Name: "credentials",
		Fix:  "set GOOGLE_APPLICATION_CREDENTIALS to a key file, or run `gcloud auth application-default login`",
	}
	var key struct{ Type string }
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && named == "":
		need.Found = "none in the environment or from gcloud"
		need.Fix += "; on Compute Engine the machine's service account, which is not looked for, also serves"
	case err != nil:
		// The variable may hold the key itself by mistake, so its value is not shown.
		need.Found = fmt.Sprintf("the file of credentials cannot be read: %v", errors.Unwrap(err))
	case json.Unmarshal(text, &key) != nil || key.Type == "":
		need.Found = path + " is not a JSON file of credentials"
	default:
		need.Found, need.Fix = path+", not tried against Google Cloud", ""
	}
	return []providers.Need{need}, nil
}
