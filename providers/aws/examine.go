package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/config"

	"orchestrator/providers"
)

// Examine implements providers.Examiner. It names the source of credentials, and never asks it for any:
// that could call STS or the metadata service.
func (*Provider) Examine(ctx context.Context, _ providers.Options) ([]providers.Need, error) {
	need := providers.Need{Name: "credentials"}
	source, err := credentialSource(ctx)
	switch {
	case err != nil:
		need.Found, need.Fix = err.Error(), "correct it with `aws configure`, or set AWS_PROFILE to a profile that exists"
	case source == "":
		need.Found = "none in the environment or in a profile"
		need.Fix = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; on EC2 an instance role, which is not looked for, also serves"
	default:
		need.Found = source + ", not tried against AWS"
	}
	return []providers.Need{need}, nil
}

func credentialSource(ctx context.Context) (string, error) {
	env, err := config.NewEnvConfig()
	switch {
	case err != nil:
		return "", err
	case env.Credentials.HasKeys():
		return "keys in the environment", nil
	case env.WebIdentityTokenFilePath != "":
		return "the web identity in " + env.WebIdentityTokenFilePath, nil
	}
	name := cmp.Or(env.SharedConfigProfile, config.DefaultSharedConfigProfile)
	profile, err := config.LoadSharedConfigProfile(ctx, name, func(files *config.LoadSharedConfigOptions) {
		files.ConfigFiles = []string{cmp.Or(env.SharedConfigFile, config.DefaultSharedConfigFilename())}
		files.CredentialsFiles = []string{cmp.Or(env.SharedCredentialsFile, config.DefaultSharedCredentialsFilename())}
	})
	if _, absent := errors.AsType[config.SharedConfigProfileNotExistError](err); err != nil && (!absent || env.SharedConfigProfile != "") {
		return "", fmt.Errorf("profile %q cannot be used: %w", name, err)
	}
	switch {
	case profile.Credentials.HasKeys() || cmp.Or(profile.RoleARN, profile.CredentialProcess, profile.SSOAccountID, profile.LoginSession) != "":
		return fmt.Sprintf("profile %q", name), nil
	case env.ContainerCredentialsEndpoint != "" || env.ContainerCredentialsRelativePath != "":
		return "the container's role", nil
	}
	return "", nil
}
