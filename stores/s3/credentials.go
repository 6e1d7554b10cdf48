package s3

import (
	"cmp"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/plunge-iac/plunge/internal/refusal"
)

const otherCredentialsHint = "To use any other kind of credentials with that server, take endpoint out of the URL and put it in AWS_ENDPOINT_URL_S3."

// staticKeys chooses the keys for an endpoint that is not Amazon's, from what the SDK has read. The order is
// the SDK's: the URL's profile, then the environment's keys, then the profile that the environment names.
// The default profile is used only if it is named, since its keys are most likely for AWS itself.
// loaded and loadErr are the results of [config.LoadDefaultConfig]; loadErr is nil or an error about a profile.
func (o options) staticKeys(loaded aws.Config, loadErr error) (aws.Credentials, error) {
	environment, err := config.NewEnvConfig()
	if err != nil {
		return aws.Credentials{}, err
	}
	var profile config.SharedConfig
	for _, source := range loaded.ConfigSources {
		if shared, ok := source.(config.SharedConfig); ok {
			profile = shared
		}
	}
	name := cmp.Or(o.query.Get("profile"), environment.SharedConfigProfile)
	refuse := func(cause string, args ...any) *refusal.Error {
		return refusal.New(refusal.EmulatorCredentials, "an S3 URL with an endpoint signs only with static keys, "+cause, args...)
	}
	switch {
	case o.query.Get("role") != "":
		err = refuse("and so assumes no role").WithFix("Take role out of the URL.\n" + otherCredentialsHint)
	case loadErr == nil && o.query.Get("profile") == "" && environment.Credentials.HasKeys():
		return environment.Credentials, nil
	case name == "":
		err = refuse("and there are none").
			WithFix("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile that has keys, as in profile=default.\n" + otherCredentialsHint)
	case loadErr != nil:
		err = refuse("and the profile %q cannot be read: %v", name, loadErr).
			WithFix("Check the profile's name, and give it aws_access_key_id and aws_secret_access_key.")
	case profile.RoleARN != "":
		err = refuse("and the profile %q assumes a role", name).WithFix("Name a profile that has keys and no role_arn.\n" + otherCredentialsHint)
	case !profile.Credentials.HasKeys():
		err = refuse("and the profile %q has none", name).WithFix("Give the profile aws_access_key_id and aws_secret_access_key.\n" + otherCredentialsHint)
	default:
		return profile.Credentials, nil
	}
	return aws.Credentials{}, err
}

// isAboutProfile reports whether the SDK could not load its configuration because a profile is missing or incomplete.
func isAboutProfile(err error) bool {
	return errors.As(err, new(config.SharedConfigProfileNotExistError)) || errors.As(err, new(config.SharedConfigAssumeRoleError))
}
