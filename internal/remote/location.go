package remote

import (
	"net/url"
	"strings"
)

// LocationOf returns one spelling of a server's URL, for [Bucket.Location]. It leaves out the scheme, a
// default port, a trailing slash, and the user and query, which may hold credentials.
//
// A store's permanent ID is derived from the result, so the spelling must never change.
func LocationOf(endpoint string) string {
	parsed, err := url.Parse(strings.ToLower(WithScheme(endpoint, "https")))
	if err != nil {
		// No request can be sent to it, so it is the location of no store.
		return ""
	}
	host := strings.TrimSuffix(parsed.Hostname(), ".")
	switch {
	case host == "127.0.0.1", host == "::1":
		host = "localhost"
	case strings.Contains(host, ":"):
		host = "[" + host + "]"
	}
	if port := parsed.Port(); port != "" && port != map[string]string{"http": "80", "https": "443"}[parsed.Scheme] {
		host += ":" + port
	}
	return host + strings.TrimRight(parsed.Path, "/")
}

// WithScheme puts a scheme in front of an endpoint that has none.
func WithScheme(endpoint, scheme string) string {
	if strings.Contains(endpoint, "://") {
		return endpoint
	}
	return scheme + "://" + endpoint
}
