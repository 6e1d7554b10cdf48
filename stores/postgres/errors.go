package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

// These are the server's error codes, under their names in PostgreSQL's manual.
const (
	uniqueViolation          = "23505"
	readOnlySQLTransaction   = "25006"
	invalidAuthorization     = "28000"
	invalidPassword          = "28P01"
	invalidCatalogName       = "3D000"
	invalidSchemaName        = "3F000"
	serializationFailure     = "40001"
	deadlockDetected         = "40P01"
	insufficientPrivilege    = "42501"
	undefinedColumn          = "42703"
	duplicateObject          = "42710"
	undefinedTable           = "42P01"
	duplicateTable           = "42P07"
	tooManyConnections       = "53300"
	lockNotAvailable         = "55P03"
	connectionExceptionClass = "08"
	lackOfResourcesClass     = "53"
	interventionClass        = "57"
	systemErrorClass         = "58"
)

// codeOf returns the code of an error that the server has sent, and "" for any other.
func codeOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

// classify turns an error of pgx into one of package remote, with advice where the user can put it right.
func (s service) classify(err error) error {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		return unanswered(err)
	}
	as := func(kind error) error { return fmt.Errorf("%w: %s (SQLSTATE %s)", kind, answer.Message, answer.Code) }
	config := s.pool.connections.Config().ConnConfig
	user := pgx.Identifier{config.User}.Sanitize()
	switch answer.Code {
	case invalidPassword:
		if config.Password == "" {
			return remote.WithFix(as(remote.ErrDenied), "no password was given; set PGPASSWORD, or put it in ~/.pgpass")
		}
		return remote.WithFix(as(remote.ErrDenied), "check the user and the password, which comes from the URL, or else PGPASSWORD, or else ~/.pgpass")
	case invalidAuthorization:
		return remote.WithFix(as(remote.ErrDenied), "check the user and sslmode, and that the server's pg_hba.conf lets this machine in")
	case insufficientPrivilege:
		if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
			return remote.WithFix(as(remote.ErrDenied),
				fmt.Sprintf("have its owner run: GRANT CONNECT ON DATABASE %s TO %s", pgx.Identifier{databaseOf(config)}.Sanitize(), user))
		}
		return remote.WithFix(as(remote.ErrDenied), fmt.Sprintf(
			"reading takes USAGE on the schema and SELECT on the table, and writing takes: GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO %s", s.table.sql(), user))
	case readOnlySQLTransaction:
		return remote.WithFix(as(remote.ErrDenied), "connect to the primary server, as a user whose transactions may write")
	case invalidCatalogName:
		return remote.WithFix(as(remote.ErrNoBucket), "check the URL, or create it with: "+refusal.Command(
			"createdb", "--host", config.Host, "--port", strconv.Itoa(int(config.Port)), "--username", config.User, databaseOf(config)))
	case undefinedTable:
		return remote.WithFix(as(remote.ErrNoBucket), "check the URL's database and table, or to create the table, add "+CreateKey+"=true to the URL once")
	case undefinedColumn:
		return remote.WithFix(as(remote.ErrRejected), fmt.Sprintf("%s is not a table of Pulumi's state; name another with the query key table", s.table))
	case tooManyConnections, serializationFailure, deadlockDetected, lockNotAvailable:
		return as(remote.ErrBusy)
	}
	for _, class := range []string{connectionExceptionClass, lackOfResourcesClass, interventionClass, systemErrorClass} {
		if strings.HasPrefix(answer.Code, class) {
			return as(remote.ErrUnavailable)
		}
	}
	return as(remote.ErrRejected)
}

// unanswered classifies an error that the server did not send. A connection can break in many ways, or lead to a standby
// during a failover, so every such error is worth another try, except that of a certificate that is not trusted.
func unanswered(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	// pgx gives a line to each address that it has tried.
	text := strings.Join(strings.Fields(err.Error()), " ")
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return remote.WithFix(errors.New(text), "use the host that the certificate names, and give its authority in sslrootcert")
	}
	return fmt.Errorf("%w: %s", remote.ErrUnavailable, text)
}
