package storeurl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores/postgres"
)

// This file has what is particular to the URL of a PostgreSQL store. Its host is a server and may be left out, its path is a
// database, and it is the only one that can have a password.

// HasPassword reports whether the URL has a password, which only [URL.WithPassword] writes.
func (u URL) HasPassword() bool { return u.password != "" }

// LacksPassword reports whether the URL is of a kind that can have a password, and has none.
func (u URL) LacksPassword() bool { return u.scheme == postgresScheme && !u.HasPassword() }

// WithPassword is like [URL.WithOptions] but keeps a database's password. It is for handing the store to another of plunge's
// processes, and must never be printed, logged or saved.
func (u URL) WithPassword() string {
	if !u.HasPassword() {
		return u.WithOptions()
	}
	u.query = maps.Clone(u.query)
	u.query.Set(postgres.PasswordKey, u.password)
	return u.WithOptions()
}

// BorrowPassword returns the URL with the password that text has, if the URL has none of its own, and text names the same
// store and the same user. text may be a stock backend's URL.
func (u URL) BorrowPassword(text, workDir string) URL {
	if !u.LacksPassword() {
		return u
	}
	other, err := Parse(Prefix+strings.TrimPrefix(strings.TrimSpace(text), Prefix), workDir)
	if err == nil && other.Place() == u.Place() && other.connection().Get("user") == u.connection().Get("user") {
		u.password = other.password
	}
	return u
}

// splitPostgres takes the URL apart. Its error quotes nothing, since it is then unknown which part is the password.
func splitPostgres(inner string) (URL, error) {
	malformed := errors.New("it is not a URL; a space or any of % # / ? @ in its user or password has to be percent-encoded, or set PGPASSWORD")
	parsed, err := url.Parse(inner)
	if err != nil || strings.Contains(inner, "#") || strings.Contains(cmp.Or(parsed.RawPath, parsed.Path), "@") {
		return URL{}, malformed
	}
	u := URL{scheme: parsed.Scheme, bucket: parsed.Host, path: parsed.Path, user: parsed.User.Username()}
	if u.query, err = url.ParseQuery(parsed.RawQuery); err != nil {
		return URL{}, malformed
	}
	inQuery := u.query.Get(postgres.PasswordKey)
	u.query.Del(postgres.PasswordKey)
	for key, values := range u.query {
		// This is the rest of a password that has a question mark in it.
		if !slices.Contains(keysOf(postgresScheme), key) && strings.Contains(key+strings.Join(values, ""), "@") {
			return URL{}, malformed
		}
	}
	afterUser, _ := parsed.User.Password()
	// A URL that is copied from a message has no password, only the mark of where it was.
	if u.password = cmp.Or(afterUser, inQuery); u.password == hidden {
		u.password = ""
	}
	return u, nil
}

// parsePostgresKeys takes create_table out of the query, and makes the paths of files absolute.
func (u *URL) parsePostgresKeys(workDir string) error {
	on, err := remote.Address{Query: u.query}.Switches(postgres.CreateKey)
	if err != nil {
		return err
	}
	u.creates = on[postgres.CreateKey]
	u.query.Del(postgres.CreateKey)
	for _, key := range []string{"passfile", "sslcert", "sslkey", "sslrootcert"} {
		// The value system stands for the machine's own certificate authorities.
		if path := u.query.Get(key); path != "" && path != "system" {
			if path, err = absolute(path, workDir); err != nil {
				return err
			}
			u.query.Set(key, path)
		}
	}
	// Stock Pulumi would use whichever of the two comes later in the alphabet.
	for key, value := range u.beforeQuery() {
		if inQuery := u.query.Get(key); value != "" && inQuery != "" && inQuery != value {
			return fmt.Errorf("it has one %s before its query and another in it; take one out", key)
		}
	}
	return nil
}

// beforeQuery returns what the URL says before its query, under the query keys that say the same.
func (u URL) beforeQuery() map[string]string {
	server := url.URL{Host: u.bucket}
	return map[string]string{
		"host": server.Hostname(), "port": server.Port(), "dbname": strings.TrimPrefix(u.path, "/"), "user": u.user, postgres.PasswordKey: u.password,
	}
}

// connection returns all that the URL says as a query, which is how the driver takes it.
func (u URL) connection() url.Values {
	query := maps.Clone(u.query)
	for key, value := range u.beforeQuery() {
		if value != "" {
			query.Set(key, value)
		}
	}
	return query
}

// hideUnescapedPassword is for a PostgreSQL URL that cannot be taken apart. A password may then have any character in it, so
// everything is hidden from where one could begin. Any other text is returned as it is.
func hideUnescapedPassword(text string) string {
	scheme, rest, _ := strings.Cut(text, "://")
	if !strings.Contains(scheme, postgresScheme) {
		return text
	}
	start := strings.IndexAny(rest, ":?")
	if _, err := splitPostgres(postgresScheme + "://" + rest); err == nil || start < 0 {
		return text
	}
	return scheme + "://" + rest[:start+1] + hidden
}
