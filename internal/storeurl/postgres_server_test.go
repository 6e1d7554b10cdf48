package storeurl

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/storetest"
)

// postgresURL names the rig's database for a user, who has the superuser's password.
func postgresURL(server rig.Store, user, query string) string {
	return fmt.Sprintf("%s%s/%s?user=%s&password=%s&%s", Prefix, server.Server, rig.Bucket, user, rig.PostgresPassword, query)
}

func openRecords(t *testing.T, text string) stores.Store {
	t.Helper()
	return recordsAt(t, rig.Access{URL: text})
}

// refusedWith requires that a store cannot be opened, with an error that has those texts and no password.
func refusedWith(t *testing.T, text string, wanted ...string) {
	t.Helper()
	parsed, err := Parse(text, "/")
	require.NoError(t, err)
	impatient := Opener{Options: Options{Timeout: func() (time.Duration, error) { return 100 * time.Millisecond, nil }}}
	_, _, err = impatient.Open(t.Context(), parsed, Request{})
	for _, want := range wanted {
		require.ErrorContains(t, err, want)
	}
	require.NotContains(t, err.Error(), rig.PostgresPassword)
}

func addRole(admin rig.Session, name, options string) {
	admin.Run(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s' %s", name, rig.PostgresPassword, options))
}

func keysUnder(t *testing.T, records stores.Store, prefix string) (keys []string) {
	entries, err := records.List(t.Context(), prefix)
	require.NoError(t, err)
	for _, entry := range entries {
		keys = append(keys, entry.Key)
	}
	return keys
}

func testPostgresRows(t *testing.T, server rig.Store, _ *rig.Proxy) {
	admin, records := rig.Superuser(t, server, rig.Bucket), recordsAt(t, server.Via(server.Server, "rows"))
	_, err := records.Create(t.Context(), "it's; --", []byte("body"))
	require.NoError(t, err)
	require.Equal(t, []string{`rows/state/.pulumi/records/it's; -- {"data":"Ym9keQ=="}`},
		admin.Ask(`SELECT key || ' ' || data FROM pulumi_state WHERE key LIKE 'rows/%'`))

	admin.Run(`INSERT INTO pulumi_state VALUES ('rows/state/.pulumi/records/foreign', '{"data": "not Base64"}')`)
	_, err = records.Get(t.Context(), "foreign")
	require.ErrorContains(t, err, `the row "rows/state/.pulumi/records/foreign" of the table pulumi_state does not hold`)
}

func testPostgresVersions(t *testing.T, server rig.Store, _ *rig.Proxy) {
	admin, records := rig.Superuser(t, server, rig.Bucket), recordsAt(t, server.Via(server.Server, "versions"))
	const row = ` WHERE key = 'versions/state/.pulumi/records/k'`
	first, err := records.Create(t.Context(), "k", []byte("same"))
	require.NoError(t, err)
	present := func() stores.Version {
		object, err := records.Get(t.Context(), "k")
		require.NoError(t, err)
		return object.Version
	}
	admin.Run("VACUUM (FULL, FREEZE) pulumi_state")
	require.Equal(t, first, present(), "the server's own upkeep is no write")

	seen := []stores.Version{first}
	for _, statement := range []string{
		`UPDATE pulumi_state SET data = data, updated_at = now()` + row,
		`UPDATE pulumi_state SET data = '{"data": ""}'` + row,
		`WITH gone AS (DELETE FROM pulumi_state` + row + ` RETURNING *) INSERT INTO pulumi_state SELECT * FROM gone`,
	} {
		admin.Run(statement)
		_, err = records.Update(t.Context(), "k", []byte("lost"), seen[len(seen)-1])
		require.ErrorIs(t, err, stores.ErrConflict, statement)
		require.ErrorIs(t, records.Delete(t.Context(), "k", seen[len(seen)-1]), stores.ErrConflict, statement)
		require.NotContains(t, seen, present(), statement)
		seen = append(seen, present())
	}

	// A restored database uses a transaction's number again. Two rows of one transaction stand for that.
	admin.Run(`INSERT INTO pulumi_state SELECT 'versions/state/.pulumi/records/twins/' || n, '{}', now() + n * interval '1 microsecond' FROM generate_series(1, 2) n`)
	twins, err := records.List(t.Context(), "twins/")
	require.NoError(t, err)
	require.NotEqual(t, twins[0].Version, twins[1].Version)
}

func testPostgresListing(t *testing.T, server rig.Store, _ *rig.Proxy) {
	admin := rig.Superuser(t, server, rig.Bucket)
	records := openRecords(t, postgresURL(server, rig.PostgresUser, "table=listing&create_table=true"))
	keys := []string{"A/x", "B", `a\b/x`, "a%b/x", "a-b/x", "a/x", "a_b/x", "ab/x", "azb/x", "é/x", "é/\U0010FFFF!"}
	for _, key := range keys {
		_, err := records.Create(t.Context(), key, nil)
		require.NoError(t, err)
	}
	slices.Sort(keys)
	require.NotEqual(t, keys, admin.Ask(`SELECT substr(key, length('state/.pulumi/records/') + 1) FROM listing ORDER BY key`), "the database's own order")
	for _, prefix := range []string{"", "a", "a%", "a_", `a\`, "a/", "A", "é/", "%", "_"} {
		want := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, prefix) })
		require.Equal(t, strings.Join(want, " "), strings.Join(keysUnder(t, records, prefix), " "), prefix)
	}

	// The two orders differ across each page's end. This user cannot read the bodies.
	admin.Run(`INSERT INTO listing SELECT 'state/.pulumi/records/many/' || letter || n, '{}' FROM generate_series(1, 5000) n, unnest('{a,B}'::text[]) letter;
		ANALYZE listing`)
	addRole(admin, "lister", "")
	admin.Run(`GRANT SELECT (key, updated_at, xmin) ON listing TO lister`)
	lister := openRecords(t, postgresURL(server, "lister", "table=listing"))
	many := keysUnder(t, lister, "many/")
	require.Len(t, slices.Compact(many), 10000)
	require.Equal(t, []string{"many/B1", "many/a999"}, []string{many[0], many[9999]})

	// The server counts the rows that are read through each index, and a connection hands in its counts when it ends.
	rowsRead := func() int {
		admin.Run(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'plunge'`)
		count, err := strconv.Atoi(admin.Ask(`SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'listing')
			FROM pg_stat_user_tables WHERE relname = 'listing'`)[0])
		require.NoError(t, err)
		return count
	}
	admin.Run(`SELECT pg_stat_force_next_flush()`)
	before := rowsRead()
	require.Len(t, keysUnder(t, lister, "many/a499"), 11)
	require.InDelta(t, 20, rowsRead()-before, 9, "the listing reads its own rows, and few others")
}

func testPostgresTables(t *testing.T, server rig.Store, _ *rig.Proxy) {
	admin := rig.Superuser(t, server, rig.Bucket)
	at := func(query string) string { return postgresURL(server, rig.PostgresUser, query) }
	refusedWith(t, at("table=fresh"), `the store does not exist: relation "fresh" does not exist`, "add create_table=true")
	var group errgroup.Group
	for range 6 {
		group.Go(func() error {
			_, _, err := tryOpen(t, at("table=Fresh&create_table=true"), Request{})
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.Len(t, admin.Ask(`SELECT indexname FROM pg_indexes WHERE tablename = 'fresh'`), 2)

	records := openRecords(t, at("table=fresh&create_table=true"))
	admin.Run("DROP TABLE fresh; CREATE SCHEMA team; CREATE TABLE orders (id int)")
	_, err := records.Get(t.Context(), "k")
	require.ErrorIs(t, err, remote.ErrNoBucket, "a table that goes missing is not made again")

	const awkward = `"a""; DROP TABLE orders; --"`
	_, err = openRecords(t, at("create_table=true&table=team."+url.QueryEscape(awkward))).Create(t.Context(), "k", nil)
	require.NoError(t, err)
	require.Equal(t, []string{"k"}, keysUnder(t, openRecords(t, at("search_path=team&table="+url.QueryEscape(awkward))), ""))
	refusedWith(t, at("table="+url.QueryEscape("a; DROP TABLE orders")), "which is not a table's name; use letters")
	refusedWith(t, at("table=orders"), "orders is not a table of Pulumi's state")
	refusedWith(t, at("table=absent.state&create_table=true"), `schema "absent" does not exist`, "use a schema that exists")
}

func testPostgresCredentials(t *testing.T, server rig.Store, _ *rig.Proxy) {
	address := strings.TrimPrefix(server.Server, "postgres://")
	host, port, _ := strings.Cut(address, ":")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PGPASSWORD", "")
	bare := Prefix + "postgres://" + rig.PostgresUser + "@" + address + "/" + rig.Bucket
	refusedWith(t, bare, "refused the credentials", "no password was given; set PGPASSWORD")
	refusedWith(t, bare+"?password=not-"+rig.PostgresPassword, `password authentication failed for user "rig"`, "check the user and the password")
	refusedWith(t, strings.Replace(postgresURL(server, rig.PostgresUser, ""), port, rig.Port(t), 1), "connection refused", "that the server is running")

	passfile := filepath.Join(t.TempDir(), "pgpass")
	require.NoError(t, os.WriteFile(passfile, []byte("*:*:*:rig:"+rig.PostgresPassword+"\n"), 0o600))
	_, err := openRecords(t, bare+"?prefix=credentials/&passfile="+passfile).Create(t.Context(), "k", nil)
	require.NoError(t, err)

	variables := []string{"PGHOST=" + host, "PGPORT=" + port, "PGUSER=" + rig.PostgresUser, "PGPASSWORD=" + rig.PostgresPassword, "PGDATABASE=" + rig.Bucket}
	require.Equal(t, []string{"k"}, keysUnder(t, recordsAt(t, rig.Access{URL: Prefix + "postgres://?prefix=credentials/state/", Env: variables}), ""))
}

func testPostgresRights(t *testing.T, server rig.Store, _ *rig.Proxy) {
	admin := rig.Superuser(t, server, rig.Bucket)
	version, err := recordsAt(t, server.Via(server.Server, "rights")).Create(t.Context(), "k", []byte("body"))
	require.NoError(t, err)
	addRole(admin, "visitor", "")
	text := postgresURL(server, "visitor", "prefix=rights/")
	const grant = `GRANT SELECT, INSERT, UPDATE, DELETE ON "pulumi_state" TO "visitor"`
	refusedWith(t, text, "permission denied for table pulumi_state", grant)
	refusedWith(t, text+"&table=mine&create_table=true", "permission denied for schema public", "a user who has CREATE")
	admin.Run("REVOKE CONNECT ON DATABASE postgres FROM PUBLIC")
	refusedWith(t, strings.Replace(text, "/"+rig.Bucket, "/postgres", 1), `GRANT CONNECT ON DATABASE "postgres" TO "visitor"`)

	admin.Run("GRANT SELECT ON pulumi_state TO visitor")
	records := openRecords(t, text)
	object, err := records.Get(t.Context(), "k")
	require.NoError(t, err)
	require.Equal(t, stores.Object{Body: []byte("body"), Version: version}, object)
	require.ErrorContains(t, records.Delete(t.Context(), "k", version), grant)
	statuses := func(text string) map[string]Status {
		parsed, err := Parse(text, "/")
		require.NoError(t, err)
		found := map[string]Status{}
		for _, check := range parsed.Examine(t.Context(), Options{}, "") {
			found[check.Name] = check.Status
		}
		return found
	}
	readOnly := map[string]Status{"credentials": OK, "read": OK, "write": Warning, "layout": OK}
	require.Equal(t, readOnly, statuses(text))

	admin.Run(grant)
	require.Equal(t, OK, statuses(text)["write"])
	require.Equal(t, readOnly, statuses(text+"&options=-cdefault_transaction_read_only%3Don"), "as on a standby")
}

// The proxy stands for a server that has no TLS.
func testPostgresTLS(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	admin := rig.Superuser(t, server, rig.Bucket)
	at := func(query string) string { return postgresURL(server, rig.PostgresUser, query) }
	for name, c := range map[string]struct{ query, want string }{
		"default": {"", "TLSv1.3"}, "older": {"ssl_max_protocol_version=TLSv1.2", "TLSv1.2"}, "plain": {"sslmode=disable", ""},
		"verified": {"sslmode=verify-full&sslrootcert=" + admin.Ask("SHOW ssl_cert_file")[0], "TLSv1.3"},
	} {
		records := openRecords(t, at(c.query+"&application_name="+name))
		assert.Equal(t, []string{c.want}, admin.Ask(`SELECT version FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '`+name+`'`), name)
		require.Empty(t, keysUnder(t, records, ""))
	}
	refusedWith(t, at("sslmode=verify-full"), "certificate signed by unknown authority", "sslrootcert")
	refusedWith(t, strings.Replace(at(""), server.Server, proxy.URL, 1), "server refused TLS", "needs sslmode=disable")
	require.Empty(t, keysUnder(t, openRecords(t, strings.Replace(at("hostaddr=127.0.0.1"), "127.0.0.1", "db.invalid", 1)), ""))
}

func testPostgresConnections(t *testing.T, server rig.Store, _ *rig.Proxy) {
	admin := rig.Superuser(t, server, rig.Bucket)
	for user, c := range map[string]struct{ allowed, most int }{"unlimited": {-1, 8}, "limited": {2, 2}} {
		addRole(admin, user, fmt.Sprint("IN ROLE pg_read_all_data, pg_write_all_data CONNECTION LIMIT ", c.allowed))
		records := openRecords(t, postgresURL(server, user, "prefix="+user+"/"))
		var group errgroup.Group
		for i := range 4 * remote.Connections {
			group.Go(func() error {
				_, err := records.Create(t.Context(), strconv.Itoa(i), nil)
				return err
			})
		}
		require.NoError(t, group.Wait())
		require.LessOrEqual(t, len(admin.Ask(`SELECT pid FROM pg_stat_activity WHERE state = 'idle' AND usename = '`+user+`'`)), c.most)
		require.Len(t, keysUnder(t, records, ""), 4*remote.Connections)
	}
}

// A server's own settings must weaken neither a write's condition nor its durability.
func testPostgresServerSettings(t *testing.T, server rig.Store, _ *rig.Proxy) {
	admin := rig.Superuser(t, server, rig.Bucket)
	options := url.QueryEscape("-c synchronous_commit=off -c default_transaction_isolation=serializable")
	records := openRecords(t, postgresURL(server, rig.PostgresUser, "table=strict&create_table=true&options="+options))
	admin.Run(`CREATE TABLE commits (setting text);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO commits VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON strict INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`)
	_, err := records.Create(t.Context(), "counter", []byte("0"))
	require.NoError(t, err)
	var group errgroup.Group
	for range 3 {
		group.Go(func() error { return storetest.Increment(t.Context(), records, "counter", 10) })
	}
	require.NoError(t, group.Wait())
	object, err := records.Get(t.Context(), "counter")
	require.NoError(t, err)
	require.Equal(t, "30", string(object.Body))
	require.Equal(t, slices.Repeat([]string{"on"}, 31), admin.Ask("SELECT setting FROM commits"))
}
