// Package claims lets any number of runs change one stack's records at once, with no lock.
//
// Each write is conditional on the version that its run read. A run claims a record before it calls a
// provider, and its claims last as long as its lease. A write that adds or withdraws a reference is
// announced first and checked second, so of two that would clash, one sees the other. Writes land in
// an order that leaves a whole snapshot after each. docs/concurrency.md has the reasoning.
package claims

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/plunge-iac/plunge/internal/cache"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Options are what a ledger needs of its run.
type Options struct {
	Decrypt records.Decrypt
	Runner  records.Runner
	// Notify, if set, tells the user at once why the run is waiting.
	Notify func(text string)
	// Progress, if set, shows how far a long read or write has got, and takes that away when given no text.
	Progress func(text string)
	// Log, if set, gets the debug log.
	Log *slog.Logger
	// Cache spares the reads of records that it has at the listed version.
	Cache cache.Stack
	// Fits is set for a store that limits a record's size. It leaves room for a claim.
	Fits func(body []byte) bool
}

// stored is a record at one version. The zero value is a key that holds nothing.
type stored struct {
	raw     *records.Record
	version stores.Version
	// visible is what this run's engine may know of it: no claim, and no live run's operations.
	visible *records.Record
}

// Ledger is one run's view of a stack's records, and the changes that it has yet to write.
// Apart from [Ledger.Confirm], it is not safe for concurrent use.
type Ledger struct {
	store   stores.Store
	stack   records.Stack
	options Options
	log     *slog.Logger
	lease   *lease.Lease
	// current is lease, for Confirm.
	current atomic.Pointer[lease.Lease]
	others  *lease.Tracker
	hold    holdCheck
	// followsEngine is set for an update's ledger, in which some changes are only a refresh's.
	fromUpdate bool

	stored map[string]stored
	// holders and referrers count, for each reference, the stored records that provide and need it.
	targetCount, referrerCount map[records.Reference]int

	// staged maps a key to its next content, or to nil for its removal.
	staged map[string]*records.Record
	// stuck holds the staged keys that another run stands in the way of.
	blocked map[string]bool
	// results holds the staged keys that have the state of an object which this run has made or changed.
	results map[string]bool
	// moves maps the old key of each staged rename to the new one.
	renames map[string]string
	// doomed holds the keys whose resources this run is to delete, replace or rename.
	removals map[string]bool
	// uncleared has those of them that may have something to announce, so that a commit need not look at all.
	uncheckedRemovals map[string]bool
	// successors maps those that a provider call is about to rename to their new keys.
	plannedRenames map[string]string
	// cleared holds what has been announced in each key's claim and has passed its check.
	checked map[string]records.Claim
	// lookedAt holds the references that a step has checked, and pins the key that keeps each pinned one announced.
	checkedTargets references
	pinnedBy       map[records.Reference]string
	// dropped holds the references of the resources that a refresh has found gone.
	goneTargets references
	// providers maps a provider that this run made to the equal one that another stored first.
	mergedProviders map[records.Reference]*records.State
	// unsure holds, for each key, our writes that failed but may land yet.
	unconfirmed        map[string][]attempt
	staleClaimsCleared bool
	writes             int
	// unchanged counts, for the log, the records that needed no write since the last commit.
	unchanged int
}

func newLedger(store stores.Store, stack records.Stack, options Options) *Ledger {
	log := slog.New(slog.DiscardHandler)
	if options.Log != nil {
		log = options.Log
	}
	l := &Ledger{
		store: store, stack: stack, options: options, log: log, others: lease.NewTracker(store, stack, options.Notify, log),
		staged: map[string]*records.Record{}, blocked: map[string]bool{}, results: map[string]bool{}, renames: map[string]string{},
		removals: map[string]bool{}, plannedRenames: map[string]string{}, checked: map[string]records.Claim{}, goneTargets: references{},
		mergedProviders: map[records.Reference]*records.State{}, unconfirmed: map[string][]attempt{},
		uncheckedRemovals: map[string]bool{}, checkedTargets: references{}, pinnedBy: map[records.Reference]string{},
	}
	l.setLease(lease.New(store, stack, options.Runner))
	return l
}

// RunID marks the operations that this run begins.
func (l *Ledger) RunID() string { return l.lease.ID() }

// SetFromUpdate says that the changes come from an update. Those that are only a refresh's then give
// way to other runs, where any other would be a conflict.
func (l *Ledger) SetFromUpdate() { l.fromUpdate = true }

func (l *Ledger) setStored(key string, raw *records.Record, version stores.Version) {
	l.unpin(key, raw)
	if l.removals[key] {
		l.uncheckedRemovals[key] = true
	}
	l.count(l.Stored(key), -1)
	if raw == nil {
		delete(l.stored, key)
		return
	}
	l.stored[key] = stored{raw: raw, version: version, visible: l.visible(raw)}
	l.count(l.Stored(key), +1)
}

func (l *Ledger) visible(raw *records.Record) *records.Record {
	if raw == nil || raw.Kind != records.KindResource {
		return raw
	}
	visible := *raw
	visible.Claim, visible.Pending = nil, slices.DeleteFunc(slices.Clone(raw.Pending), l.isHidden)
	if len(visible.States)+len(visible.Pending) == 0 {
		return nil
	}
	return &visible
}

// concealed reports whether an operation is another run's, which was or may have been live since we read.
func (l *Ledger) isHidden(operation records.Operation) bool {
	return operation.Run != "" && operation.Run != l.lease.ID() && !l.others.EndedBeforeSurvey(operation.Run)
}

func (l *Ledger) count(record *records.Record, by int) {
	for reference := range provides(record) {
		l.targetCount[reference] += by
	}
	for reference := range needs(record) {
		l.referrerCount[reference] += by
	}
}

// Snapshot assembles the stored records. See [records.Assemble] for its error.
func (l *Ledger) Snapshot() (*records.Snapshot, error) {
	all := make([]*records.Record, 0, len(l.stored))
	for _, s := range l.stored {
		if s.visible != nil {
			all = append(all, s.visible)
		}
	}
	snapshot, err := records.Assemble(l.stack, all)
	for i := range snapshot.Pending {
		snapshot.Pending[i].Run = ""
	}
	return snapshot, err
}

// Stored returns the record that a key held when last read or written, or nil.
func (l *Ledger) Stored(key string) *records.Record { return l.stored[key].visible }

// Next returns what a key will hold once the staged changes are written, or nil.
func (l *Ledger) Next(key string) *records.Record {
	if record, ok := l.staged[key]; ok {
		return record
	}
	return l.Stored(key)
}

// Keys lists, in order, the keys that hold or will hold a record of one of those kinds.
func (l *Ledger) Keys(kinds ...records.Kind) []string {
	keys := map[string]bool{}
	add := func(key string, record *records.Record) {
		if record != nil && slices.Contains(kinds, record.Kind) {
			keys[key] = true
		}
	}
	for key, s := range l.stored {
		add(key, s.visible)
	}
	for key, record := range l.staged {
		add(key, record)
	}
	return sorted(keys)
}

// Writes counts the changes that this ledger has stored. Claims are none.
func (l *Ledger) Writes() int { return l.writes }

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// Claimed returns the resources' records as they were read, with their claims and every run's operations.
func (l *Ledger) Claimed() (all []*records.Record) {
	for _, key := range sorted(l.stored) {
		if raw := l.stored[key].raw; raw.Kind == records.KindResource {
			all = append(all, raw)
		}
	}
	return all
}

func (l *Ledger) kindOf(key string) records.Kind {
	for _, record := range []*records.Record{l.staged[key], l.stored[key].raw} {
		if record != nil {
			return record.Kind
		}
	}
	return records.KindResource
}

// Stamp identifies the records as they were read. The last configuration is no part of the state.
func (l *Ledger) Stamp() protocol.Stamp {
	stamp := protocol.Stamp{}
	for key, s := range l.stored {
		if s.raw.Kind != records.KindConfig {
			stamp[key] = s.raw.WriteID
		}
	}
	return stamp
}

// Subject names what a key holds, for a message.
func (l *Ledger) Subject(key string) string {
	for _, record := range []*records.Record{l.staged[key], l.stored[key].raw} {
		if record != nil && record.Kind == records.KindResource {
			return string(record.URN)
		} else if record != nil {
			return strings.TrimSpace(string(record.Kind) + " " + record.Name)
		}
	}
	return key
}
