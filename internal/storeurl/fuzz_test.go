package storeurl

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A URL is printed, saved by a login and sent to a host, and has to name the same store when it is read again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"file:///srv/state?create_dir=true&prefix=a/", "file://~/a b%20c", "file://../state", "file:///srv/a /", "file:///srv?prefix=a%3F/",
		"s3://user:pw@bucket/a%20b/?region=eu-west-1&endpoint=http://localhost:9000&allow_insecure=versioning",
		"gs://bucket?prefix=a/", "azblob://state/x?storage_account=acme",
		"k8s://records/a?kubeconfig=kube/config&metadata=s3://bucket/meta?region=a%26profile=b",
		"postgres://", "postgres://me%40corp:pw@[::1]:5432/a%20b%40?table=t&create_table=1&sslrootcert=ca.pem", "postgres:///db?host=/run/postgresql&password=pw",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, inner string) {
		require.NotPanics(t, func() { Redact(inner) })
		u, err := Parse(Prefix+inner, "/project")
		if err != nil {
			return
		}
		again, err := Parse(u.WithOptions(), "/elsewhere")
		require.NoError(t, err, u.WithOptions())
		require.Equal(t, u.Place(), again.Place())
		require.Equal(t, u.WithOptions(), again.WithOptions())
		require.True(t, u.Matches(u.String(), "/elsewhere"))
		again, err = Parse(u.WithPassword(), "/elsewhere")
		require.NoError(t, err)
		require.Equal(t, u.password, again.password)
	})
}

// A database's password is read as it was given, and is in nothing that is printed, whatever is wrong with the rest of the URL.
func FuzzPassword(f *testing.F) {
	f.Add("me", "p@ss/w?rd#", "db.example:5432/state?sslmode=disable", false)
	f.Add("me@corp", ":%", "[::1/state", false)
	f.Add("", "a&b=c", "/state?host=/run/postgresql", true)
	f.Add("me", " ", "db/state?unknown=1", true)
	// The password is found by this text, which it has at both ends.
	const telltale = "Zq7Xw"
	f.Fuzz(func(t *testing.T, user, middle, rest string, inQuery bool) {
		if strings.Contains(user+rest, telltale) {
			return
		}
		password := telltale + middle + telltale
		text := Prefix + "postgres://" + url.UserPassword(user, password).String() + "@" + rest
		if inQuery {
			start, query, _ := strings.Cut(rest, "?")
			text = Prefix + "postgres://" + url.User(user).String() + "@" + start + "?password=" + url.QueryEscape(password) + "&" + query
		}
		require.NotContains(t, Redact(text), telltale)
		u, err := Parse(text, "/project")
		if err != nil {
			require.NotContains(t, err.Error(), telltale)
			return
		}
		require.NotContains(t, u.String()+u.WithOptions()+u.ForStock()+u.Place(), telltale)
		// A second password before the host would come first.
		if !inQuery && !strings.Contains(rest, "@") || inQuery && !strings.Contains(rest, ":") {
			require.Equal(t, password, u.password)
		}
	})
}

// Two folders of a bucket are one store exactly if their records have the same keys.
func FuzzFolders(f *testing.F) {
	f.Add("a", "a/", uint8(0))
	f.Add("a b", "a%20b", uint8(1))
	f.Add("a?x", "a#x", uint8(2))
	f.Add("/a//b", "a/b", uint8(0))
	schemes := []string{"s3", "gs", azureScheme}
	f.Fuzz(func(t *testing.T, one, other string, scheme uint8) {
		parse := func(folder string) (URL, error) {
			written := url.URL{Scheme: schemes[int(scheme)%len(schemes)], Host: "bucket", Path: "/" + folder}
			return Parse(Prefix+written.String(), "/project")
		}
		a, errA := parse(one)
		b, errB := parse(other)
		// Pulumi's bucket client writes some characters as __0x..__, and takes a name that has that for the same one.
		if errA != nil || errB != nil || strings.Contains(one+other, "__0x") {
			return
		}
		plain := func(folder string) string { return strings.TrimSuffix(strings.TrimLeft(folder, "/"), "/") }
		require.Equal(t, plain(one) == plain(other), a.Place() == b.Place())
		require.Equal(t, a.Place() == b.Place(), a.address().Records == b.address().Records)
		require.Equal(t, a.Place() == b.Place(), a.Matches(b.ForStock(), "/elsewhere"))
	})
}
