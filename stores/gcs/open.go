package gcs

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"cloud.google.com/go/storage"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
	jsonapi "google.golang.org/api/storage/v1"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

const (
	emulatorVariable    = "STORAGE_EMULATOR_HOST"
	tokenVariable       = "GOOGLE_OAUTH_ACCESS_TOKEN"
	credentialsVariable = "GOOGLE_CREDENTIALS"
)

// Driver is how plunge opens a gs:// URL.
func Driver() remote.Driver {
	return remote.Driver{
		// These are the query keys of Pulumi's DIY backend. access_id=- means the same as anonymous=true. Any other
		// access_id, and private_key_path, are accepted and ignored: they are for signed URLs, and plunge makes none.
		QueryKeys: []string{"anonymous", "access_id", "private_key_path", "universe_domain"},
		Settings:  []string{objectVersioning, noncurrentLifecycle, publicAccessPrevention, uniformAccess, listIsolation},
		Place:     func(query url.Values) []string { return []string{query.Get("universe_domain")} },
		Open:      open,
	}
}

func open(ctx context.Context, address remote.Address) (*remote.Bucket, error) {
	on, err := address.Switches("anonymous")
	if err != nil {
		return nil, err
	}
	emulator, universe := os.Getenv(emulatorVariable), address.Query.Get("universe_domain")
	client, source := &http.Client{Transport: remote.Transport()}, "none"
	if !on["anonymous"] && address.Query.Get("access_id") != "-" {
		var tokens oauth2.TokenSource
		// The token source uses this context for every refresh, so it must outlive the call to open.
		if tokens, source, err = findTokens(context.WithoutCancel(ctx), emulator != "", universe); err != nil {
			return nil, err
		}
		client.Transport = &oauth2.Transport{Source: tokens, Base: client.Transport}
	}
	// The HTTP client adds the token, so the SDK must not look for credentials of its own.
	options := []option.ClientOption{option.WithHTTPClient(client), option.WithoutAuthentication()}
	if emulator != "" {
		emulator = remote.WithScheme(emulator, "http")
		options = append(options, option.WithEndpoint(strings.TrimSuffix(emulator, "/")+"/storage/v1/"))
	} else if universe != "" {
		options = append(options, option.WithUniverseDomain(universe))
	}
	settings, err := jsonapi.NewService(ctx, options...)
	if err != nil {
		return nil, err
	}
	objects, err := storage.NewClient(ctx, append(options, storage.WithJSONReads())...)
	if err != nil {
		return nil, err
	}
	objects.SetRetry(storage.WithPolicy(storage.RetryNever))
	s := service{objects.Bucket(address.Bucket), client, settings.BasePath}
	return &remote.Bucket{
		Service: s, Location: locationOf(settings.BasePath), Credentials: source, Custom: emulator != "", Inspections: s.inspections(address),
	}, nil
}

// locationOf returns the [remote.Bucket.Location] for the address of the JSON API that the SDK has chosen. It is
// empty for Google's public service, where a bucket's name is unique.
func locationOf(api string) string {
	location := strings.TrimSuffix(remote.LocationOf(api), "/storage/v1")
	if strings.HasSuffix(location, ".googleapis.com") {
		return ""
	}
	return location
}

// findTokens looks for credentials where Pulumi's DIY backend does, in the same order. For an emulator it takes only a
// token from the environment, so that real credentials are not sent there. source tells the user where the credentials
// came from.
func findTokens(ctx context.Context, emulator bool, universe string) (tokens oauth2.TokenSource, source string, err error) {
	token, inline := os.Getenv(tokenVariable), os.Getenv(credentialsVariable)
	if token != "" && (emulator || inline == "") {
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}), tokenVariable, nil
	}
	if emulator {
		return nil, "", refusal.New(refusal.EmulatorCredentials, "with %s set, a gs:// URL signs only with the environment's token, and there is none", emulatorVariable).
			WithFix("Set %s, or put anonymous=true in the URL.", tokenVariable)
	}
	parameters := google.CredentialsParams{Scopes: []string{storage.ScopeReadWrite}, UniverseDomain: universe}
	var found *google.Credentials
	if source = credentialsVariable; inline != "" {
		found, err = google.CredentialsFromJSONWithParams(ctx, []byte(inline), parameters) //nolint:staticcheck // the user's own, of any type
	} else {
		// This is the scope that the DIY backend asks for. The read-write scope of storage does not allow
		// impersonating a service account.
		source, parameters.Scopes = "application default credentials", []string{jsonapi.CloudPlatformScope}
		found, err = google.FindDefaultCredentialsWithParams(ctx, parameters)
	}
	if err == nil {
		_, err = found.TokenSource.Token()
	}
	if err != nil {
		return nil, "", fmt.Errorf("%w: %s: %w; run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS",
			remote.ErrNoCredentials, source, err)
	}
	return found.TokenSource, source, nil
}
