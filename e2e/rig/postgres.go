package rig

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// The superuser of a [Postgres] server.
const (
	PostgresUser     = "rig"
	PostgresPassword = "rig-database-password"
)

// nobody is the user and the group that PostgreSQL runs as when the tests run as root, which it refuses to do.
const nobody = 65534

// Postgres is a real PostgreSQL server that asks for passwords and offers TLS. Its database has stock Pulumi's table, and a
// collation in which text does not sort by its bytes. A store's folder there is DIY's query key prefix.
func Postgres(t testing.TB) Store {
	t.Helper()
	home, port := newPostgresHome(t), freePort(t)
	data := filepath.Join(home.dir, "data")
	output, err := home.command("initdb", "--pgdata", data, "--username", PostgresUser, "--pwfile", home.write("password", []byte(PostgresPassword)),
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-sync").CombinedOutput()
	require.NoError(t, err, "%s", output)
	certificate, key := selfSigned(t)
	cmd := home.command("postgres", "-D", data, "-p", port, "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off",
		"--ssl=on", "--ssl_cert_file="+home.write("certificate.pem", certificate), "--ssl_key_file="+home.write("key.pem", key))
	running := startCommand(t, cmd)
	// This signal has the server end its other processes and free its shared memory, which a kill would not.
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGQUIT)
		<-running.ended
	})
	server := Store{Server: "postgres://127.0.0.1:" + port, Via: func(address, folder string) Access {
		inner := fmt.Sprintf("postgres://%s@%s/%s?prefix=%s/&sslmode=disable", PostgresUser, strings.TrimPrefix(address, "postgres://"), Bucket, folder)
		return Access{URL: "plunge+" + inner, Inner: inner, Env: []string{"PGPASSWORD=" + PostgresPassword}}
	}}
	running.await(func() bool {
		conn, err := connectAsSuperuser(server, "postgres")
		return err == nil && conn.Close(t.Context()) == nil
	})
	Superuser(t, server, "postgres").Run("CREATE DATABASE " + Bucket + " TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'")
	Superuser(t, server, Bucket).Run(`CREATE TABLE pulumi_state (key text PRIMARY KEY, data json NOT NULL, updated_at timestamptz NOT NULL DEFAULT now());
		CREATE INDEX pulumi_state_key_prefix_idx ON pulumi_state (key text_pattern_ops)`)
	return server
}

// postgresHome is a temporary folder that belongs to the user who runs the server.
type postgresHome struct {
	t testing.TB
	// programs is the folder in which PostgreSQL is installed.
	dir, programs string
	// owner is nil if that is the user who runs the tests.
	owner *syscall.Credential
}

func newPostgresHome(t testing.TB) postgresHome {
	t.Helper()
	home := postgresHome{t: t, programs: Part(t, "postgres")}
	// A folder from t.TempDir is inside one that no other user can enter.
	var err error
	home.dir, err = os.MkdirTemp("", "rig-postgres-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home.dir) })
	if os.Geteuid() == 0 {
		home.owner = &syscall.Credential{Uid: nobody, Gid: nobody}
		require.NoError(t, os.Chown(home.dir, nobody, nobody))
	}
	return home
}

// write writes a file that only the server's user can read, and returns its path.
func (h postgresHome) write(name string, content []byte) string {
	path := filepath.Join(h.dir, name)
	require.NoError(h.t, os.WriteFile(path, content, 0o600))
	if h.owner != nil {
		require.NoError(h.t, os.Chown(path, nobody, nobody))
	}
	return path
}

func (h postgresHome) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(h.programs, "bin", program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = h.dir, []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}, &syscall.SysProcAttr{Credential: h.owner}
	return cmd
}

// selfSigned returns a certificate for 127.0.0.1 and its key, in PEM.
func selfSigned(t testing.TB) (certificate, key []byte) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

// Session is a connection for a test's own statements.
type Session struct {
	t    testing.TB
	conn *pgx.Conn
}

// Superuser connects to a database of a [Postgres] server until the test ends.
func Superuser(t testing.TB, server Store, database string) Session {
	t.Helper()
	conn, err := connectAsSuperuser(server, database)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return Session{t, conn}
}

func connectAsSuperuser(server Store, database string) (*pgx.Conn, error) {
	return pgx.Connect(context.Background(), fmt.Sprintf("%s/%s?user=%s&password=%s&sslmode=disable", server.Server, database, PostgresUser, PostgresPassword))
}

// Run runs statements that must succeed.
func (s Session) Run(statements string) {
	s.t.Helper()
	_, err := s.conn.Exec(s.t.Context(), statements)
	require.NoError(s.t, err)
}

// Ask returns the rows of a query that has one column, as text.
func (s Session) Ask(query string) (values []string) {
	s.t.Helper()
	results, err := s.conn.PgConn().Exec(s.t.Context(), query).ReadAll()
	require.NoError(s.t, err)
	for _, row := range results[0].Rows {
		values = append(values, string(row[0]))
	}
	return values
}
