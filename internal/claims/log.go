package claims

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// The debug log may name record keys, URNs, run IDs, counts and durations. It must never show a record's
// content, an object's ID or an error's text, since any of those can contain a secret.

// logWrite counts and logs a write that has landed. raw is what the key now holds.
func (c *commit) logWrite(ctx context.Context, w write, raw *records.Record) {
	if !c.log.Enabled(ctx, slog.LevelDebug) {
		return
	}
	switch {
	case w.announced != nil:
		c.claimed++
		c.log.DebugContext(ctx, "reserved a record", "record", w.key,
			"operations", len(operationsBy(c.lease.ID(), raw)), "references", len(w.announced.Needs), "withdraws", w.announced.Withdraws)
	case !w.final:
		c.log.DebugContext(ctx, "pointed a renamed record at its new URN", "record", w.key, "urn", string(movedTo(raw)))
	case raw == nil:
		c.removed++
		c.log.DebugContext(ctx, "removed a record", "record", w.key)
	default:
		c.written++
		c.log.DebugContext(ctx, "wrote a record", "record", w.key)
	}
}

// logSummary logs what a commit has done, unless it had nothing to do.
func (c *commit) logSummary(ctx context.Context, began time.Time) {
	unchanged := c.unchanged
	c.unchanged = 0
	if c.log.Enabled(ctx, slog.LevelDebug) && c.claimed+c.written+c.removed+unchanged+len(c.staged) > 0 {
		c.log.DebugContext(ctx, "committed", "reserved", c.claimed, "written", c.written, "removed", c.removed,
			"unchanged", unchanged, "unwritten", len(c.staged), "took", time.Since(began))
	}
}

// logProblem logs which refusal an error is, and the runs that it blames. Any other error is only called a failure.
func (l *Ledger) logProblem(message string, problem error, attributes ...any) {
	refused, ok := errors.AsType[*refusal.Error](problem)
	if !ok {
		l.log.Debug(message, append(attributes, "why", "a request failed")...)
		return
	}
	attributes = append(attributes, "why", string(refused.Name))
	for _, blocker := range refused.Blockers {
		attributes = append(attributes, "other", blocker.Run)
	}
	l.log.Debug(message, attributes...)
}
