// Package postgres is the store behind plunge+postgres://. It keeps each key in one row of the table that Pulumi's DIY
// backend uses, and in the same form, so that stock Pulumi and plunge can share the table. It must not know what the
// values mean. It leaves retries, and the loop over a listing's pages, to package remote.
//
// Each write is one statement that has its condition in it, so the server's row lock decides a race. No transaction,
// lock or prepared statement outlasts a request.
package postgres

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

// versionOfRow is the SQL for a key's version: the transaction that wrote the row, and the time of that write in
// microseconds. The server sets the first whoever writes, so a write by stock Pulumi or by hand changes the version too.
// Transaction numbers come again after a wraparound, or in a database that was restored from a backup. The time tells those
// writes apart.
const versionOfRow = `(xmin::text || '-' || (extract(epoch FROM updated_at) * 1000000)::bigint::text)`

// commitDurably goes before each write. On a server that is set to answer before a commit is on disk, it makes this one
// transaction wait.
const commitDurably = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

const pageSize = 1000

// service is the [remote.Service] for one table.
type service struct {
	pool  *pool
	table table
}

// cell is what the column data holds.
type cell struct {
	// Data is the key's value, in Base64.
	Data string `json:"data"`
}

func (s service) Get(ctx context.Context, key string) (object stores.Object, _ error) {
	var stored []byte
	err := s.pool.use(ctx, func(conn *pgx.Conn) error {
		query := `SELECT data::text, ` + versionOfRow + ` FROM ` + s.table.sql() + ` WHERE key = $1`
		return conn.QueryRow(ctx, query, key).Scan(&stored, &object.Version)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return stores.Object{}, stores.ErrNotFound
	}
	if err != nil {
		return stores.Object{}, s.classify(err)
	}
	var content cell
	if err = json.Unmarshal(stored, &content); err == nil {
		object.Body, err = base64.StdEncoding.DecodeString(content.Data)
	}
	if err != nil {
		return stores.Object{}, fmt.Errorf(`the row %q of the table %s does not hold {"data": "<Base64>"}; restore the row, or delete it: %w`, key, s.table, err)
	}
	return object, nil
}

func (s service) Put(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	stored, err := json.Marshal(cell{Data: base64.StdEncoding.EncodeToString(body)})
	if err != nil {
		return "", err
	}
	if seen == "" {
		return s.write(ctx, `INSERT INTO `+s.table.sql()+` (key, data, updated_at) VALUES ($1, $2, now()) ON CONFLICT (key) DO NOTHING`,
			key, string(stored))
	}
	return s.write(ctx, `UPDATE `+s.table.sql()+` SET data = $2, updated_at = now() WHERE key = $1 AND `+versionOfRow+` = $3`,
		key, string(stored), string(seen))
}

func (s service) Delete(ctx context.Context, key string, seen stores.Version) error {
	_, err := s.write(ctx, `DELETE FROM `+s.table.sql()+` WHERE key = $1 AND $2 IN ('', `+versionOfRow+`)`, key, string(seen))
	if seen == "" && errors.Is(err, stores.ErrConflict) {
		return nil
	}
	return err
}

// write runs a statement that changes one row if its condition holds, and returns that row's version. It takes one round
// trip, and returns after the commit.
func (s service) write(ctx context.Context, statement string, arguments ...any) (version stores.Version, _ error) {
	err := s.pool.use(ctx, func(conn *pgx.Conn) error {
		var batch pgx.Batch
		batch.Queue(commitDurably)
		batch.Queue(statement+` RETURNING `+versionOfRow, arguments...).Query(func(rows pgx.Rows) error {
			_, err := pgx.ForEachRow(rows, []any{&version}, func() error { return nil })
			return err
		})
		return conn.SendBatch(ctx, &batch).Close()
	})
	switch {
	case err != nil:
		return "", s.classify(err)
	case version == "":
		return "", stores.ErrConflict
	}
	return version, nil
}

// literally makes a text match only itself in a LIKE pattern.
var literally = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// Page lists the keys that come after token, which is the last key of the page before. The operators ~>~ and ~<~ compare
// bytes whatever the database's collation, and are those of the table's text_pattern_ops index.
func (s service) Page(ctx context.Context, prefix, token string) (page remote.Page, _ error) {
	err := s.pool.use(ctx, func(conn *pgx.Conn) error {
		query := `SELECT key, ` + versionOfRow + ` FROM ` + s.table.sql() + ` WHERE key LIKE $1 AND key ~>~ $2 ORDER BY key USING ~<~ LIMIT $3`
		rows, err := conn.Query(ctx, query, literally.Replace(prefix)+"%", token, pageSize)
		if err != nil {
			return err
		}
		page.Entries, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (listed remote.Listed, _ error) {
			err := row.Scan(&listed.Key, &listed.Version)
			return listed, err
		})
		return err
	})
	if err != nil {
		return remote.Page{}, s.classify(err)
	}
	if len(page.Entries) == pageSize {
		page.Next = page.Entries[pageSize-1].Key
	}
	return page, nil
}
