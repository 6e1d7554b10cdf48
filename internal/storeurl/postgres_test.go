package storeurl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPostgresURLs(t *testing.T) {
	for text, want := range map[string]struct{ spelt, root, password string }{
		"postgres://u:hunter2@db:5432/infra?sslmode=disable":  {"postgres://u@db:5432/infra?sslmode=disable", "infra/", "hunter2"},
		"postgres://me@corp:a%2Fb%20%26@db/infra?prefix=a/":   {"postgres://me%40corp@db/infra?prefix=a/", "a/infra/", "a/b &"},
		"postgres://db?dbname=infra&password=hunter2@":        {"postgres://db?dbname=infra", "", "hunter2@"},
		"postgres://u:xxxxx@db/infra?create_table=true":       {"postgres://u@db/infra", "infra/", ""},
		"postgres:///infra?host=/run/postgresql&passfile=pgp": {"postgres:///infra?host=/run/postgresql&passfile=/project/pgp", "infra/", ""},
		"postgres://?sslrootcert=system":                      {"postgres://?sslrootcert=system", "", ""},
		"postgres://":                                         {"postgres://", "", ""},
	} {
		parsed, err := Parse(Prefix+text, "/project")
		require.NoError(t, err, text)
		require.Equal(t, []string{Prefix + want.spelt, want.spelt}, []string{fmt.Sprint(parsed), parsed.ForStock()})
		require.Equal(t, []string{want.root, want.password}, []string{parsed.root(), parsed.password}, text)
		require.NotContains(t, parsed.WithOptions()+parsed.Place()+Redact(text), "hunter2")
		again, err := Parse(parsed.WithPassword(), "/elsewhere")
		require.NoError(t, err)
		require.Equal(t, parsed, again)
	}
}

func TestABadPostgresURLIsRefusedWithoutItsPassword(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://u:hunter2@db/x?pasword=hunter2":           `unknown query key "pasword"`,
		"postgres://u:hunter2@db/x?work_mem=8MB":              "goes in options",
		"postgres://u:hunter2@db/x?host=other":                "one host before its query and another in it",
		"postgres://u:hunter2@db/x?create_table=please":       "set it to true or false",
		"postgres://db/x?sslinline=true&sslkey=KEY%0Ahunter2": `unknown query key "sslinline"`,
		"postgresql://me@corp:hunter2@db/x":                   "or postgres://",
		"postgres://db/x?password=%hunter2":                   "percent-encoded",
	} {
		_, err := Parse(Prefix+text, "/")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
	// Up to the mark, some of these look like a port.
	for _, start := range []string{"123/", "123?", "123#", "123?a=", "a?b/c=", "a%", "a b", "a@b/"} {
		_, err := Parse(Prefix+"postgres://u:"+start+"hunter2@db/x?sslmode=disable", "/")
		require.ErrorContains(t, err, `"plunge+postgres://u:xxxxx": it is not a URL`, start)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestWhichPostgresURLsNameOneStore(t *testing.T) {
	t.Setenv("PGHOST", "db")
	t.Setenv("PGPORT", "")
	t.Setenv("PGDATABASE", "infra")
	store, err := Parse(Prefix+"postgres://u:pw@db/infra?sslmode=disable", "/")
	require.NoError(t, err)
	for other := range strings.FieldsSeq("postgres://other@DB:5432/infra postgres:///infra?table=Pulumi_State postgres://?prefix=infra/") {
		require.True(t, store.Matches(other, "/"), other)
	}
	// The first is in the same table, but its keys do not begin with the database's name.
	for other := range strings.FieldsSeq(`postgres://db postgres://db/other postgres://db:6432/infra postgres://other/infra
		postgres://db/infra?table=other postgres://db/infra?search_path=team postgres://db/infra?prefix=a/`) {
		require.False(t, store.Matches(other, "/"), other)
	}
}
