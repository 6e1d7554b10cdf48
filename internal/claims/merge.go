package claims

import (
	"context"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// Every run of a program writes the same records for the root, the components, the providers and the resources that it
// only reads. If those were conflicts, two first runs of an empty stack could never both succeed. So these records are
// shared: where two runs agree on one, the later run merges its version with the stored one.

// pollEvery is how often a run reads a shared record that it is waiting for.
const pollEvery = 25 * time.Millisecond

// isMergeable reports whether a key's staged record is a shared one: that of the root, a component, a provider or a
// resource that is only read, with a single state and no pending operation.
func (l *Ledger) isMergeable(key string) bool {
	next := l.staged[key]
	return l.fromUpdate && !l.removals[key] && next != nil && len(next.States) == 1 && len(next.Pending) == 0 &&
		!next.States[0].Manages() && !next.States[0].Delete && len(statesOf(l.Stored(key))) <= 1
}

// awaitSharedRecord waits while another run has announced a shared record and has yet to write it, and returns the
// record as it then is. It returns a conflict if a live run is withdrawing the record, or keeps it claimed for longer
// than a lease lasts.
func (c *commit) awaitSharedRecord(ctx context.Context, key string, now stored) (stored, error) {
	if other := c.claimant(now.raw); other != "" {
		c.log.DebugContext(ctx, "waiting for another run to write a shared record", "record", key, "other", other)
		defer func(began time.Time) {
			c.log.DebugContext(ctx, "stopped waiting for a shared record", "record", key, "waited", time.Since(began))
		}(time.Now())
	}
	for began := time.Now(); c.claimant(now.raw) != ""; {
		if now.raw.Claim.Withdraws || time.Since(began) > lease.Timeout {
			blocker, err := c.others.Live(ctx, now.raw.Claim.Run)
			if blocker != nil {
				err = c.conflict(key, now.raw, "the other run is changing it")
			}
			return now, err
		}
		// A dead claimant never writes the record, so watch its lease too.
		if err := c.others.AwaitIfSilent(ctx, now.raw.Claim.Run); err != nil {
			return now, err
		}
		err := storeio.Sleep(ctx, pollEvery)
		if err == nil {
			now, err = c.get(ctx, key)
		}
		if err != nil {
			return now, err
		}
	}
	return now, nil
}

// mergeInto merges a key's staged record with theirs, which another run has stored, and reports whether it could. The
// two must agree in all but the time of creation, the outputs, and a provider's ID.
func (c *commit) mergeInto(key string, theirs *records.Record) bool {
	if len(statesOf(theirs)) != 1 || theirs.MovedTo != "" {
		return false
	}
	ours, winner := c.staged[key].States[0], theirs.States[0]
	if !slices.Equal(ours.Needs(), winner.Needs()) || !c.sameState(ours, winner, func(s *records.State) {
		s.Created, s.Outputs = nil, nil
		if s.IsProvider() {
			s.ID = ""
		}
	}) {
		return false
	}
	if ours.IsProvider() && ours.ID != winner.ID {
		// If both runs have just created the provider, this run takes over the other's ID. If the provider was stored
		// before, a different ID means that it was replaced, which is a conflict.
		if len(statesOf(c.Stored(key))) > 0 {
			return false
		}
		// Provides()[1] is the provider's "URN::ID", by which resources refer to it.
		c.mergedProviders[ours.Provides()[1]] = winner
		for at, record := range c.staged {
			c.staged[at] = c.withStoredProviders(record)
		}
	}
	merged, state := *c.staged[key], *c.staged[key].States[0]
	state.Created = winner.Created
	if state.Outputs == nil {
		// A component registers its outputs later, and the other run may have got that far.
		state.Outputs = winner.Outputs
	}
	merged.States = []*records.State{&state}
	c.staged[key] = &merged
	return true
}

// withStoredProviders returns a copy of a record in which each of this run's merged providers has the ID that is
// stored. The engine goes on using the ID that it made up, so every staged record needs this.
func (l *Ledger) withStoredProviders(record *records.Record) *records.Record {
	if record == nil || len(l.mergedProviders) == 0 {
		return record
	}
	translate := func(state *records.State) *records.State {
		translated := *state
		if winner := l.mergedProviders[records.Reference(state.Provider)]; winner != nil {
			translated.Provider = string(winner.Provides()[1])
		}
		if provided := state.Provides(); l.mergedProviders[provided[len(provided)-1]] != nil {
			winner := l.mergedProviders[provided[len(provided)-1]]
			translated.ID, translated.Created = winner.ID, winner.Created
		}
		return &translated
	}
	translated := *record
	translated.States, translated.Pending = slices.Clone(record.States), slices.Clone(record.Pending)
	for i, state := range translated.States {
		translated.States[i] = translate(state)
	}
	for i, operation := range translated.Pending {
		translated.Pending[i].Resource = translate(operation.Resource)
	}
	return &translated
}
