package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/aws/smithy-go"

	"github.com/plunge-iac/plunge/internal/listers/survey"
)

// role is the provider's settings for assuming one role. A trust policy may require any of them, so all are passed on.
type role struct {
	RoleARN, SessionName, ExternalID, SourceIdentity, Policy string
	PolicyARNs, TransitiveTagKeys                            []string
	Tags                                                     survey.StringMap
	Duration                                                 string
	DurationSeconds                                          int
	WebIdentityToken, WebIdentityTokenFile                   string
}

// assumeRoles returns the credentials at the end of the chain: the web identity first, then each role in turn.
func (s settings) assumeRoles(config sdk.Config) (sdk.CredentialsProvider, error) {
	identities := s.webIdentities()
	for i, r := range slices.Concat(identities, s.AssumeRole, s.AssumeRoles) {
		duration, err := time.ParseDuration(cmp.Or(r.Duration, fmt.Sprint(r.DurationSeconds, "s")))
		if err != nil {
			return nil, fmt.Errorf("read the duration for %s: %w", r.RoleARN, err)
		}
		client := newSTS(config, s.STSRegion)
		switch {
		case i < len(identities):
			config.Credentials = sdk.NewCredentialsCache(r.byWebIdentity(client, duration))
		case r.RoleARN != "":
			config.Credentials = sdk.NewCredentialsCache(r.byCaller(client, duration))
		}
	}
	return config.Credentials, nil
}

func newSTS(config sdk.Config, region string) *sts.Client {
	return sts.NewFromConfig(config, func(o *sts.Options) { o.Region = cmp.Or(region, o.Region) })
}

// byCaller returns the role's credentials, which it gets by calling AssumeRole with the client's own.
func (r role) byCaller(client *sts.Client, duration time.Duration) sdk.CredentialsProvider {
	return stscreds.NewAssumeRoleProvider(client, r.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = r.SessionName, duration
		o.ExternalID, o.SourceIdentity = unlessEmpty(r.ExternalID), unlessEmpty(r.SourceIdentity)
		o.Policy, o.PolicyARNs = unlessEmpty(r.Policy), r.policies()
		for key, value := range r.Tags {
			o.Tags = append(o.Tags, types.Tag{Key: &key, Value: &value})
		}
		if len(r.TransitiveTagKeys) > 0 {
			o.TransitiveTagKeys = r.TransitiveTagKeys
		}
	})
}

func (r role) byWebIdentity(client *sts.Client, duration time.Duration) sdk.CredentialsProvider {
	var token stscreds.IdentityTokenRetriever = identityToken(r.WebIdentityToken)
	if r.WebIdentityToken == "" {
		token = stscreds.IdentityTokenFile(survey.ExpandHome(survey.Text(r.WebIdentityTokenFile).OrEnv("AWS_WEB_IDENTITY_TOKEN_FILE")))
	}
	return stscreds.NewWebIdentityRoleProvider(client, survey.Text(r.RoleARN).OrEnv("AWS_ROLE_ARN"), token, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName, o.Duration = survey.Text(r.SessionName).OrEnv("AWS_ROLE_SESSION_NAME"), duration
		o.Policy, o.PolicyARNs = unlessEmpty(r.Policy), r.policies()
	})
}

type identityToken string

func (t identityToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

func (r role) policies() []types.PolicyDescriptorType {
	var policies []types.PolicyDescriptorType
	for _, arn := range r.PolicyARNs {
		policies = append(policies, types.PolicyDescriptorType{Arn: &arn})
	}
	return policies
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// signIn gets the credentials before anything is listed, so that a role which cannot be assumed is not reported as a
// list that was denied.
func signIn(ctx context.Context, config sdk.Config, found *survey.Survey) error {
	keys, err := config.Credentials.Retrieve(ctx)
	found.AddSecrets(keys.SecretAccessKey, keys.SessionToken)
	_, helperFailed := errors.AsType[*processcreds.ProviderError](err)
	call, callFailed := errors.AsType[*smithy.OperationError](err)
	switch {
	case err == nil:
		return nil
	case helperFailed:
		// The SDK's error is left out, since it quotes what the helper printed.
		return errors.New("the profile's credential_process gave no credentials")
	case callFailed && call.Service() == sts.ServiceID:
		return describeFailure(err, "sts:"+call.Operation())
	}
	return fmt.Errorf("get AWS credentials: %w", err)
}
