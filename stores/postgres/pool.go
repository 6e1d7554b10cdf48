package postgres

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// mostConnections is how many connections one open store may have. A server allows 100 by default, for all its clients.
	mostConnections = 8
	// idleFor is how long a connection stays open with nothing to do.
	idleFor = 10 * time.Second
	// holdBackFor is how long the pool makes do with one connection fewer, after the server has had none to spare.
	holdBackFor = time.Minute
)

// pool shares a few connections among any number of requests. If the server allows fewer than [mostConnections], the
// requests queue for those that it does allow.
type pool struct {
	connections *pgxpool.Pool
	// turns holds a value for each request that is under way, and for each connection that the pool is doing without.
	turns chan struct{}
	// heldBack counts the connections that the pool is doing without.
	heldBack atomic.Int32
}

// newPool opens no connection yet.
func newPool(config *pgxpool.Config) (*pool, error) {
	config.MaxConns, config.MaxConnIdleTime, config.HealthCheckPeriod = mostConnections, idleFor, idleFor
	// Each statement is sent whole and is not kept, so a pooler may give each transaction another connection. The server also
	// plans it with its arguments in hand, which it needs to use the index for a LIKE.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	connections, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	p := &pool{connections: connections, turns: make(chan struct{}, mostConnections)}
	// Nothing closes a store, and plunged opens its own again every so often.
	runtime.AddCleanup(p, func(connections *pgxpool.Pool) { go connections.Close() }, connections)
	return p, nil
}

// use waits for a connection, and lends it to request.
func (p *pool) use(ctx context.Context, request func(*pgx.Conn) error) error {
	for {
		select {
		case p.turns <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		err := p.connections.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return request(conn.Conn()) })
		if codeOf(err) != tooManyConnections || !p.holdBack() {
			<-p.turns
			return err
		}
	}
}

// holdBack keeps the caller's turn out of use for a while. It returns false, and does nothing, if that is the last turn.
func (p *pool) holdBack() bool {
	if p.heldBack.Add(1) >= mostConnections {
		p.heldBack.Add(-1)
		return false
	}
	time.AfterFunc(holdBackFor, func() {
		<-p.turns
		p.heldBack.Add(-1)
	})
	return true
}
