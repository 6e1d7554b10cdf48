package lease

import (
	"context"
	"time"
)

type clockKey struct{}

// WithClock returns a context under which leases are timed by another clock than the process's. The simulation uses it to give each
// run a clock that is set differently, and goes at a different speed.
func WithClock(ctx context.Context, now func() time.Time) context.Context {
	return context.WithValue(ctx, clockKey{}, now)
}

// localTime returns the time on the clock of the run that ctx is for.
func localTime(ctx context.Context) time.Time {
	if now, isSet := ctx.Value(clockKey{}).(func() time.Time); isSet {
		return now()
	}
	return time.Now()
}
