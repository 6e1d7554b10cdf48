package postgres

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/plunge-iac/plunge/internal/remote"
)

// defaultTable is the table that stock Pulumi uses if the URL names none.
const defaultTable = "pulumi_state"

// table is a table's name, after its schema's if the URL gives one.
type table []string

// parseTable reads the query key table. Stock Pulumi puts that text into its SQL as it is, so it follows SQL's rules: a name
// is folded to lower case unless it is in double quotes, and a schema and a dot may come first. Anything else is refused.
func parseTable(text string) (table, error) {
	const name = `([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*|"(?:[^"[:cntrl:]]|"")+")`
	// This is compiled here, and not when plunge starts, since most commands never need it.
	parts := regexp.MustCompile(`^(?:` + name + `\.)?` + name + `$`).FindStringSubmatch(cmp.Or(text, defaultTable))
	if parts == nil {
		return nil, fmt.Errorf("the query key table is %q, which is not a table's name; use letters, digits and _, as in table=state or table=infra.state", text)
	}
	var parsed table
	for _, part := range parts[1:] {
		if strings.HasPrefix(part, `"`) {
			parsed = append(parsed, strings.ReplaceAll(part[1:len(part)-1], `""`, `"`))
		} else if part != "" {
			parsed = append(parsed, strings.Map(lowerASCII, part))
		}
	}
	return parsed, nil
}

// lowerASCII folds a letter as the server does, which leaves those outside ASCII alone.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}

// sql returns the name quoted for a statement.
func (t table) sql() string { return pgx.Identifier(t).Sanitize() }

func (t table) String() string { return strings.Join(t, ".") }

// createTable makes the table and its index as stock Pulumi would, in one transaction. It is no error if another process
// has just done so.
func (s service) createTable(ctx context.Context) error {
	err := s.pool.use(ctx, func(conn *pgx.Conn) error {
		var batch pgx.Batch
		batch.Queue(`CREATE TABLE ` + s.table.sql() + ` (key text PRIMARY KEY, data json NOT NULL, updated_at timestamptz NOT NULL DEFAULT now())`)
		batch.Queue(`CREATE INDEX ON ` + s.table.sql() + ` (key text_pattern_ops)`)
		return conn.SendBatch(ctx, &batch).Close()
	})
	switch codeOf(err) {
	case duplicateTable, duplicateObject, uniqueViolation:
		return nil
	case insufficientPrivilege, invalidSchemaName:
		return remote.WithFix(fmt.Errorf("create the table %s: %w", s.table, err), "use a schema that exists, and a user who has CREATE on it")
	}
	return s.classify(err)
}
