package claims

import (
	"context"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// pollEvery is how often a run looks at a record that it is waiting on.
const pollEvery = 25 * time.Millisecond

// merges reports whether a key's staged record is one that every first run writes: the root, a
// component, a provider or a read.
func (l *Ledger) isMergeable(key string) bool {
	next := l.staged[key]
	return l.fromUpdate && !l.removals[key] && next != nil && len(next.States) == 1 && len(next.Pending) == 0 &&
		!next.States[0].Manages() && !next.States[0].Delete && len(statesOf(l.Stored(key))) <= 1
}

// awaitAnnounced waits while another run is between announcing a shared record and writing it.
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
		// If the claimant is dead, the wait has been its lease's.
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

// mergeInto makes the staged record of a shared resource one with another run's, if the two agree.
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
		// A provider that both have only now made can be one. One that has replaced ours cannot.
		if len(statesOf(c.Stored(key))) > 0 {
			return false
		}
		c.mergedProviders[ours.Provides()[1]] = winner
		for at, record := range c.staged {
			c.staged[at] = c.withStoredProviders(record)
		}
	}
	merged, state := *c.staged[key], *c.staged[key].States[0]
	state.Created = winner.Created
	if state.Outputs == nil {
		// A component's outputs come later, and its winner may have got that far.
		state.Outputs = winner.Outputs
	}
	merged.States = []*records.State{&state}
	c.staged[key] = &merged
	return true
}

// withStoredProviders gives a record the IDs of the providers that have won over this run's.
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
