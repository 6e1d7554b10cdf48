package hostconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/textfile"
)

// tokenFor returns the token to present to a host. It is called for each connection, since an OIDC token lasts only minutes, and a
// file that holds one is kept up to date.
func tokenFor(ctx context.Context, named settings.Host) (string, error) {
	if named.Token == "" && named.TokenFile == "" {
		return askGitHub(ctx, named.OIDC)
	}
	token, err := link.ReadToken(named.Token, named.TokenFile)
	// plunged makes the token file as it starts, so a missing one is waited for.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, textfile.ErrEmpty) {
		return "", fmt.Errorf("%w (%w)", link.ErrNotYet, err)
	}
	return token, err
}

// askGitHub gets an OIDC token for the job from GitHub Actions, which does not put one in the environment as other CI systems do.
func askGitHub(ctx context.Context, oidc settings.OIDC) (string, error) {
	address, err := url.Parse(oidc.RequestURL)
	if err != nil || oidc.RequestURL == "" || oidc.RequestToken == "" {
		return "", fmt.Errorf("%s is set, and GitHub Actions has not offered this job an OIDC token; give the job `permissions: {id-token: write}`, "+
			"or in another CI system put its token in %s", settings.AudienceVariable, settings.TokenVariable)
	}
	query := address.Query()
	query.Set("audience", oidc.Audience)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+oidc.RequestToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", fmt.Errorf("%w (ask GitHub Actions for an OIDC token: %w)", link.ErrNotYet, errors.Unwrap(err))
	}
	defer response.Body.Close()
	var answer struct {
		Value string `json:"value"`
	}
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || answer.Value == "" {
		return "", fmt.Errorf("GitHub Actions has answered the request for an OIDC token with %s, and no token", response.Status)
	}
	return answer.Value, nil
}
