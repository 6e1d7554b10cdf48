package postgres

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

// given sets those PG variables and no others, and returns the query.
func given(t *testing.T, rawQuery, variables string) url.Values {
	t.Setenv("HOME", t.TempDir())
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PG") {
			t.Setenv(name, "")
		}
	}
	for entry := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	query, err := url.ParseQuery(rawQuery)
	require.NoError(t, err)
	return query
}

// A store's ID is derived from its location, so these must never change.
func TestLocation(t *testing.T) {
	for _, c := range []struct{ query, variables, want string }{
		{"host=DB.invalid&dbname=infra", "", "db.invalid:5432/infra/pulumi_state"},
		{"", "PGHOST=db.invalid PGPORT=5432 PGDATABASE=infra", "db.invalid:5432/infra/pulumi_state"},
		{"host=z.invalid,db.invalid&user=infra&table=Pulumi_State", "", "db.invalid:5432/infra/pulumi_state"},
		{"dbname=infra&table=team.state", "", "localhost:5432/infra/team.state"},
		{"dbname=infra&host=::1&port=6432", "", "localhost:6432/infra/pulumi_state"},
		{"dbname=infra&host=/run/postgresql", "", "localhost:5432/run/postgresql/infra/pulumi_state"},
		{"dbname=infra&search_path=team", "", "localhost:5432/infra/pulumi_state/team"},
		{"dbname=infra", "PGOPTIONS=-csearch_path=team", "localhost:5432/infra/pulumi_state/team"},
	} {
		bucket, err := open(t.Context(), remote.Address{Query: given(t, c.query, c.variables)})
		require.NoError(t, err, c)
		require.Equal(t, c.want, bucket.Location, c)
	}
}

func TestTLSIsRequiredUnlessTheUserSaysOtherwise(t *testing.T) {
	services := filepath.Join(t.TempDir(), "services")
	require.NoError(t, os.WriteFile(services, []byte("[silent]\nhost=db.invalid\n[plain]\nhost=db.invalid\nsslmode=disable\n"), 0o600))
	for _, c := range []struct {
		query, variables string
		// want has, for each attempt, whether it uses TLS.
		want []bool
	}{
		{"host=db.invalid", "", []bool{true}},
		{"host=/run/postgresql,db.invalid", "", []bool{false, true}},
		{"host=db.invalid&sslmode=prefer", "", []bool{true, false}},
		{"host=db.invalid", "PGSSLMODE=disable", []bool{false}},
		{"service=silent", "PGSERVICEFILE=" + services, []bool{true}},
		{"service=plain", "PGSERVICEFILE=" + services, []bool{false}},
	} {
		config, err := configure(given(t, c.query, c.variables))
		require.NoError(t, err, c)
		var got []bool
		for _, attempt := range attempts(config.ConnConfig) {
			got = append(got, attempt.TLSConfig != nil)
		}
		require.Equal(t, c.want, got, c)
	}
}

func TestAValueCannotAddASetting(t *testing.T) {
	const name = `it's\' host='other.invalid`
	config, err := configure(given(t, "host=db.invalid&user="+url.QueryEscape(name), ""))
	require.NoError(t, err)
	require.Equal(t, []string{"db.invalid", name}, []string{config.ConnConfig.Host, config.ConnConfig.User})
}

func TestABadSettingIsNamedWithoutThePassword(t *testing.T) {
	for query, want := range map[string]string{
		"sslmode=on": "sslmode is invalid", "port=none": "invalid port", "host=a,b&hostaddr=127.0.0.1": "give one for each",
		"ssl_min_protocol_version=1.3": "take TLSv1.0, TLSv1.1",
	} {
		_, err := configure(given(t, query+"&password=it's+hunter2", ""))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
