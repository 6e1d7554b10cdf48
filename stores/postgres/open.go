package postgres

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/plunge-iac/plunge/internal/remote"
)

// These query keys are also known to the caller.
const (
	// CreateKey asks for the table to be created if it is missing. The caller does that, with [remote.Bucket.Create].
	CreateKey = "create_table"
	// PasswordKey has the password. It is not among the driver's QueryKeys, whose values may be printed.
	PasswordKey = "password"
)

// Driver returns the driver for plunge+postgres:// URLs. What package remote calls a bucket is here a table. The address
// has no bucket's name: its query has all that the URL says, with the keys host, port, dbname, user and password for what
// comes before the question mark.
func Driver() remote.Driver {
	return remote.Driver{
		QueryKeys: slices.Concat([]string{"table", CreateKey}, keysForPgx, keysReadHere, keysIgnored),
		Place:     place,
		Open:      open,
	}
}

func open(_ context.Context, address remote.Address) (*remote.Bucket, error) {
	name, err := parseTable(address.Query.Get("table"))
	if err != nil {
		return nil, err
	}
	config, err := configure(address.Query)
	if err != nil {
		return nil, err
	}
	connections, err := newPool(config)
	if err != nil {
		return nil, err
	}
	s := service{pool: connections, table: name}
	return &remote.Bucket{
		Service: s, Create: s.createTable,
		Location: location(config.ConnConfig, name), Credentials: credentials(config.ConnConfig, address.Query),
	}, nil
}

// place returns what selects the table, from the URL or the environment. It opens no file, so a service counts by its name.
func place(query url.Values) []string {
	name := query.Get("table")
	if parsed, err := parseTable(name); err == nil {
		name = parsed.sql()
	}
	return []string{
		strings.ToLower(cmp.Or(setting(query, "host"), defaultHost)), setting(query, "hostaddr"), cmp.Or(setting(query, "port"), "5432"),
		cmp.Or(setting(query, "dbname"), setting(query, "user")), setting(query, "service"),
		searchPath(query.Get("search_path"), setting(query, "options")), name,
	}
}

// location returns [remote.Bucket.Location], whose spelling must never change. Of several hosts it has the first in byte
// order, so that their order in the URL does not matter.
func location(config *pgx.ConnConfig, name table) string {
	var servers []string
	for _, attempt := range attempts(config) {
		servers = append(servers, serverAt(attempt.Host, attempt.Port))
	}
	parts := []string{slices.Min(servers), databaseOf(config), name.String()}
	if path := searchPath(config.RuntimeParams["search_path"], config.RuntimeParams["options"]); path != "" {
		parts = append(parts, path)
	}
	return strings.Join(parts, "/")
}

// serverAt spells a server's address. A host that begins with a slash is the folder of a Unix socket, on this machine.
func serverAt(host string, port uint16) string {
	suffix := ":" + strconv.Itoa(int(port))
	switch {
	case strings.HasPrefix(host, "/"):
		return "localhost" + suffix + host
	case strings.Contains(host, ":"):
		host = "[" + host + "]"
	}
	return remote.LocationOf("postgres://" + host + suffix)
}

// searchPath returns the schemas that the connection asks the server to look for the table in, or "" for the server's default.
// The setting of its own outranks one among the options.
func searchPath(own, options string) string {
	if found := regexp.MustCompile(`search[_-]path=((?:\\.|\S)+)`).FindStringSubmatch(options); own == "" && found != nil {
		return found[1]
	}
	return own
}

// databaseOf returns the database that the server will use. If none is named, that is the one with the user's name.
func databaseOf(config *pgx.ConnConfig) string { return cmp.Or(config.Database, config.User) }

func credentials(config *pgx.ConnConfig, query url.Values) string {
	source := "the password in a file"
	switch {
	case config.Password == "":
		source = "no password"
	case query.Get(PasswordKey) != "":
		source = "the password in the URL"
	case setting(query, PasswordKey) == config.Password:
		source = "the password in PGPASSWORD"
	}
	return fmt.Sprintf("the user %s, with %s", config.User, source)
}
