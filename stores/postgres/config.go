package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// This file turns a URL's query and the PG variables into the settings of a connection. Stock Pulumi connects with lib/pq, so
// where that and pgx differ, it follows lib/pq: one URL must lead both to the same server, and no less securely.

var (
	// keysForPgx mean the same to both. Those on the last line are settings of the server, which both pass on.
	keysForPgx = []string{
		"host", "port", "dbname", "user", "passfile", "service", "connect_timeout", "target_session_attrs", "krbsrvname", "krbspn",
		"sslmode", "sslcert", "sslkey", "sslrootcert", "sslsni", "sslnegotiation", "min_protocol_version", "max_protocol_version",
		"options", "application_name", "search_path", "role", "statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout",
	}
	// keysReadHere are unknown to pgx.
	keysReadHere = []string{"hostaddr", "fallback_application_name", "ssl_min_protocol_version", "ssl_max_protocol_version"}
	// keysIgnored make no difference to what this store reads and writes.
	keysIgnored = []string{
		"binary_parameters", "disable_prepared_binary_result", "load_balance_hosts", "client_encoding", "datestyle", "timezone", "TimeZone", "geqo",
	}
)

// defaultHost is lib/pq's. That of pgx is a Unix socket, where another server may listen.
const defaultHost = "localhost"

// setting returns a key's value in the URL, or else that of its variable, such as PGHOST for host.
func setting(query url.Values, key string) string {
	variable := "PG" + strings.ToUpper(key)
	if key == "dbname" {
		variable = "PGDATABASE"
	}
	return cmp.Or(query.Get(key), os.Getenv(variable))
}

func configure(query url.Values) (*pgxpool.Config, error) {
	given := map[string]string{}
	for _, key := range keysForPgx {
		if value := query.Get(key); value != "" {
			given[key] = value
		}
	}
	addresses := setting(query, "hostaddr")
	if setting(query, "host") == "" && setting(query, "service") == "" {
		given["host"] = cmp.Or(addresses, defaultHost)
	}
	config, err := parseConfig(given)
	if err == nil && setting(query, "sslmode") == "" && fallsBackToPlainText(config.ConnConfig) {
		// The default of pgx is prefer.
		given["sslmode"] = "require"
		config, err = parseConfig(given)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; correct that in the store's URL or the PG variables", err)
	}
	conn := config.ConnConfig
	// The password is set only now, since an error of the parser quotes what it was given.
	conn.Password = cmp.Or(query.Get(PasswordKey), conn.Password)
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], query.Get("fallback_application_name"), "plunge")
	if addresses != "" {
		if err := useAddresses(conn, strings.Split(addresses, ",")); err != nil {
			return nil, err
		}
	}
	return config, limitTLSVersions(conn, query)
}

// parseConfig has pgx add the variables, the service file and the password file to the given settings.
func parseConfig(given map[string]string) (*pgxpool.Config, error) {
	quoted := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(given)) {
		pairs = append(pairs, key+"='"+quoted.Replace(given[key])+"'")
	}
	return pgxpool.ParseConfig(strings.Join(pairs, " "))
}

// attempts lists the hosts in the order in which they are tried. A host comes twice if it is tried with TLS and without.
func attempts(config *pgx.ConnConfig) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

// fallsBackToPlainText reports whether a host that turns TLS down would be tried again without it.
func fallsBackToPlainText(config *pgx.ConnConfig) bool {
	all := attempts(config)
	for i, next := range all[1:] {
		if all[i].Host == next.Host && all[i].TLSConfig != nil && next.TLSConfig == nil {
			return true
		}
	}
	return false
}

// useAddresses has each host reached at the address of the same position. Its name is still the one that its certificate
// must have.
func useAddresses(config *pgx.ConnConfig, addresses []string) error {
	var hosts []string
	for _, attempt := range attempts(config) {
		hosts = append(hosts, attempt.Host)
	}
	if hosts = slices.Compact(hosts); len(hosts) != len(addresses) {
		return fmt.Errorf("hostaddr has %d addresses for %d hosts; give one for each", len(addresses), len(hosts))
	}
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) {
		return []string{addresses[slices.Index(hosts, host)]}, nil
	}
	return nil
}

func limitTLSVersions(config *pgx.ConnConfig, query url.Values) error {
	versions := map[string]uint16{"": 0, "TLSv1.0": tls.VersionTLS10, "TLSv1.1": tls.VersionTLS11, "TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13}
	oldest, knownOldest := versions[query.Get("ssl_min_protocol_version")]
	newest, knownNewest := versions[query.Get("ssl_max_protocol_version")]
	if !knownOldest || !knownNewest {
		return fmt.Errorf("ssl_min_protocol_version and ssl_max_protocol_version take %s", strings.Join(slices.Sorted(maps.Keys(versions))[1:], ", "))
	}
	for _, attempt := range attempts(config) {
		if attempt.TLSConfig != nil {
			attempt.TLSConfig.MinVersion, attempt.TLSConfig.MaxVersion = oldest, newest
		}
	}
	return nil
}
