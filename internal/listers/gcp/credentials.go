package gcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"google.golang.org/api/iamcredentials/v1"

	"github.com/plunge-iac/plunge/internal/listers/survey"
)

func (s settings) scopes() []string {
	if len(s.Scopes) > 0 {
		return s.Scopes
	}
	return []string{iamcredentials.CloudPlatformScope}
}

// ownCredentials returns the provider's credentials before any impersonation. The settings accessToken and credentials
// both take precedence over the environment.
func (s settings) ownCredentials() (*auth.Credentials, error) {
	if len(s.ExternalCredentials) > 0 {
		return nil, errors.New("plunge cannot list with the provider's externalCredentials")
	}
	token, key := string(s.AccessToken), string(s.Credentials)
	if token == "" && key == "" {
		token = s.AccessToken.OrEnv("GOOGLE_OAUTH_ACCESS_TOKEN")
		key = s.Credentials.OrEnv("GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON")
	}
	options := &credentials.DetectOptions{Scopes: s.scopes(), UniverseDomain: string(s.UniverseDomain)}
	switch {
	case token != "":
		content, err := survey.FileOrContent(token)
		return s.withToken(strings.TrimSpace(string(content))), err
	case key == "":
		return credentials.DetectDefault(options)
	}
	content, err := survey.FileOrContent(key)
	if err != nil {
		return nil, err
	}
	var file struct{ Type credentials.CredType }
	if json.Unmarshal(content, &file) == nil {
		if found, err := credentials.NewCredentialsFromJSON(file.Type, content, options); err == nil {
			return found, nil
		}
	}
	// The parsers' errors may quote the key.
	return nil, errors.New("the provider's credentials are neither a key nor the path of one")
}

// signIn gets a token before anything is listed, so that a failure to sign in is reported once. It has the token masked in
// the errors that the listing reports.
func signIn(ctx context.Context, own *auth.Credentials, found *survey.Survey) error {
	token, err := own.Token(ctx)
	if err != nil {
		// After these words the SDK quotes what a credential helper printed, which may be a secret.
		return fmt.Errorf("sign in to Google Cloud: %w", survey.CutAfter(err, "unable to parse"))
	}
	found.AddSecrets(token.Value)
	return nil
}

type fixedToken string

func (t fixedToken) Token(context.Context) (*auth.Token, error) {
	return &auth.Token{Value: string(t), Type: "Bearer"}, nil
}

func (s settings) withToken(token string) *auth.Credentials {
	return auth.NewCredentials(&auth.CredentialsOptions{
		TokenProvider:          fixedToken(token),
		UniverseDomainProvider: auth.CredentialsPropertyFunc(func(context.Context) (string, error) { return string(s.UniverseDomain), nil }),
	})
}

// impersonate gets one token for a service account, which is valid for longer than a listing takes. The SDK's own
// helper cannot use a custom endpoint.
func (s settings) impersonate(ctx context.Context, c connection, account string) (*auth.Credentials, error) {
	service, err := open(ctx, c, "iamCredentials", iamcredentials.NewService)
	if err != nil {
		return nil, err
	}
	const accounts = "projects/-/serviceAccounts/"
	request := &iamcredentials.GenerateAccessTokenRequest{Scope: s.scopes()}
	for _, delegate := range s.ImpersonateServiceAccountDelegates {
		request.Delegates = append(request.Delegates, accounts+delegate)
	}
	answer, err := retry(ctx, service.Projects.ServiceAccounts.GenerateAccessToken(accounts+account, request).Context(ctx).Do)
	if err != nil {
		return nil, fmt.Errorf("impersonate %s: %w", account, describeFailure(err, "iam.serviceAccounts.getAccessToken"))
	}
	return s.withToken(answer.AccessToken), nil
}
