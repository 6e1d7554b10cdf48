package claims

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/bundle"
	"github.com/plunge-iac/plunge/internal/cache"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Options are what a ledger needs from the run that uses it.
type Options struct {
	// Decrypt lets the ledger compare secrets, whose ciphertext differs each time that they are encrypted.
	Decrypt records.Decrypt
	// Runner says who is behind the run. Other runs show it in their conflicts.
	Runner records.Runner
	// Notify, if set, tells the user something at once, such as why the run is waiting.
	Notify func(text string)
	// Progress, if set, shows how far a long read or write has got. An empty text clears the display.
	Progress func(text string)
	// Log, if set, gets the debug log.
	Log *slog.Logger
	// Cache keeps copies of records. One is used instead of a read if a listing of the store shows the same version.
	Cache cache.Stack
	// Bundle, if set, fills an empty cache with one read, and is told of each change. Notify must then be set too.
	Bundle *bundle.Bundle
	// RunLog, if set, is given each record before that is replaced, and is told of each change.
	RunLog *runlog.Writer
	// Fits is set for a store that limits a record's size. It reports whether a body fits, with room left for a claim.
	Fits func(body []byte) bool
}

// stored is a record as the store has it at one version. The zero value stands for a key that has no record.
type stored struct {
	// raw is the whole record, with its claim and every run's pending operations.
	raw     *records.Record
	version stores.Version
	// visible is the part that the ledger's caller sees. It has no claim, and none of the pending operations of other
	// live runs, which Pulumi would take for interrupted ones. It is nil if nothing else is left.
	visible *records.Record
}

// Ledger is one run's view of a stack's records, and the changes that it has yet to write.
// Apart from [Ledger.Confirm] and [Ledger.HasMetOthersSince], it is not safe for concurrent use.
type Ledger struct {
	store   stores.Store
	stack   records.Stack
	options Options
	log     *slog.Logger
	lease   *lease.Lease
	// formerIDs are those of the leases that the ledger has dropped.
	formerIDs []string
	// current is the same as lease, for Confirm, which other goroutines call.
	current atomic.Pointer[lease.Lease]
	others  *lease.Tracker
	// metOthersAt is when the run last read a record again because another run had written it.
	metOthersAt atomic.Pointer[time.Time]
	hold        holdCheck
	// fromUpdate is set if the changes come from Pulumi's engine. See [Ledger.SetFromUpdate].
	fromUpdate bool

	// stored has each record as this run last read or wrote it, by its key.
	stored map[string]stored
	// targetCount and referrerCount count, for each reference, the stored records that provide it and that need it.
	targetCount, referrerCount map[records.Reference]int
	// newKeys maps the key of each stored record that points at another, as the old record of a rename does until it is removed, to that
	// other key. redirectCount counts the records that point at each.
	newKeys       map[string]string
	redirectCount map[string]int

	// staged maps a key to the record that is to be written there, or to nil if its record is to be removed.
	staged map[string]*records.Record
	// blocked has the keys whose change was refused, usually because of another run. A commit skips them until they are
	// staged again.
	blocked map[string]bool
	// results has the staged keys that carry a provider's result. See [Ledger.StageResult].
	results map[string]bool
	// renames maps the old key of each staged rename to the new one.
	renames map[string]string
	// removals has the keys of the resources that this run plans to delete, replace or rename.
	removals map[string]bool
	// uncheckedRemovals has those of them that may still have something to announce. It saves each commit from going
	// through them all.
	uncheckedRemovals map[string]bool
	// plannedRenames maps the old key of each resource that a provider call is about to rename to its new key.
	plannedRenames map[string]string
	// addedFormerNames has, for each key, the former URNs that other runs have listed since the records were read.
	addedFormerNames map[string][]resource.URN
	// checked has, for each key, what its claim announces and has passed its check.
	checked map[string]records.Claim
	// checkedTargets has the references that some step of this run has checked. If one is needed again, it may be
	// pinned.
	checkedTargets references
	// pinnedBy maps each pinned reference to the key of the record that keeps announcing it.
	pinnedBy map[records.Reference]string
	// goneTargets has the references to resources whose objects a refresh has found to be gone.
	goneTargets references
	// keptGone has, by type, the key of such a resource whose record stays, because its removal gave way to another run.
	keptGone map[tokens.Type]string
	// mergedProviders maps a provider that this run created to the equal one that another run stored first.
	mergedProviders map[records.Reference]*records.State
	// unconfirmed has, for each key, this run's writes that returned an error, but may have landed or may land yet.
	unconfirmed map[string][]attempt
	// unseenOperations has the resources whose pending operations the caller has not been given. See [Ledger.hideNewOperations].
	unseenOperations map[resource.URN]bool
	// staleClaimsCleared is set once [Ledger.clearStaleClaims] has run.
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
		uncheckedRemovals: map[string]bool{}, checkedTargets: references{}, pinnedBy: map[records.Reference]string{}, keptGone: map[tokens.Type]string{},
		addedFormerNames: map[string][]resource.URN{}, unseenOperations: map[resource.URN]bool{},
	}
	l.setLease(lease.New(store, stack, options.Runner))
	return l
}

// RunID returns the ID that the caller must put on the pending operations that this run begins. It changes whenever the
// run gives up its lease.
func (l *Ledger) RunID() string { return l.lease.ID() }

// SetFromUpdate says that the changes come from Pulumi's engine. Where they meet another run's, the ledger then merges
// shared records and drops what only a refresh changed. Without it, both are conflicts.
func (l *Ledger) SetFromUpdate() { l.fromUpdate = true }

// setStored notes what the store now has at a key, and brings the pins and the counts of references up to date. raw is
// nil if the key has no record.
func (l *Ledger) setStored(key string, raw *records.Record, version stores.Version) {
	l.unpin(key, raw)
	l.reviewRemoval(key, raw)
	l.count(l.Stored(key), -1)
	l.noteRedirect(key, raw)
	if raw == nil {
		delete(l.stored, key)
		return
	}
	l.stored[key] = stored{raw: raw, version: version, visible: l.visible(raw)}
	l.count(l.Stored(key), +1)
}

// visible returns the part of a record that the ledger's caller sees, or nil.
func (l *Ledger) visible(raw *records.Record) *records.Record {
	if raw == nil || raw.Kind != records.KindResource {
		return withoutAnnouncement(raw)
	}
	visible := *raw
	visible.Claim, visible.Pending = nil, slices.DeleteFunc(slices.Clone(raw.Pending), l.isHidden)
	if len(visible.States)+len(visible.Pending) == 0 {
		return nil
	}
	return &visible
}

// isHidden reports whether a pending operation is that of another run which may have been alive when the records were
// read, or has been stored since. It stays hidden if that run ends later, so that the caller's view does not change under it.
func (l *Ledger) isHidden(operation records.Operation) bool {
	if operation.Run == l.lease.ID() {
		return false
	}
	return l.unseenOperations[operation.Resource.URN] || operation.Run != "" && !l.others.EndedBeforeSurvey(operation.Run)
}

// hideNewOperations is for a record that another run has written since it was read. If the caller knows of no other run's operation there,
// those of now stay hidden from it. It would stage the record without them, and an interrupted create would be forgotten.
func (l *Ledger) hideNewOperations(key string, now *records.Record) {
	isAnothers := func(operation records.Operation) bool { return operation.Run != l.lease.ID() }
	if slices.ContainsFunc(pendingOf(now), isAnothers) && !slices.ContainsFunc(pendingOf(l.Stored(key)), isAnothers) {
		l.unseenOperations[now.URN] = true
	}
}

// count adds by to the counts of the references that a record provides and needs.
func (l *Ledger) count(record *records.Record, by int) {
	for reference := range provides(record) {
		l.targetCount[reference] += by
	}
	for reference := range needs(record) {
		l.referrerCount[reference] += by
	}
}

// Snapshot assembles the stored records, without the staged changes. See [records.Assemble] for its error.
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

// Stored returns a key's record as it was last read or written, or nil. The record has no claim, and none of the
// pending operations of other live runs.
func (l *Ledger) Stored(key string) *records.Record { return l.stored[key].visible }

// Next returns the record that a key will have once the staged changes are written, or nil.
func (l *Ledger) Next(key string) *records.Record {
	if record, ok := l.staged[key]; ok {
		return record
	}
	return l.Stored(key)
}

// Keys lists, in order, the keys that have a stored or a staged record of one of those kinds.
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

// Writes counts the staged changes that this ledger has written. It does not count announcements and redirects.
func (l *Ledger) Writes() int { return l.writes }

// sorted returns a map's keys in order.
func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// ResourcesWithClaims returns the record of every resource, claimed or not, as it was last read or written. Unlike [Ledger.Stored],
// it leaves in the claims and every run's pending operations.
func (l *Ledger) ResourcesWithClaims() (all []*records.Record) {
	for _, key := range sorted(l.stored) {
		if raw := l.stored[key].raw; raw.Kind == records.KindResource {
			all = append(all, raw)
		}
	}
	return all
}

// kindOf returns the kind of a key's staged or stored record. A key that has neither counts as a resource's.
func (l *Ledger) kindOf(key string) records.Kind {
	for _, record := range []*records.Record{l.staged[key], l.stored[key].raw} {
		if record != nil {
			return record.Kind
		}
	}
	return records.KindResource
}

// Stamp returns the write ID of each record, by which a saved plan can tell later whether the state has changed. It
// leaves out the configuration of the last update and the announcement of a handover, which are not part of the state.
func (l *Ledger) Stamp() protocol.Stamp {
	stamp := protocol.Stamp{}
	for key, s := range l.stored {
		if s.raw.Kind != records.KindConfig && !s.raw.IsAnnouncement {
			stamp[key] = s.raw.WriteID
		}
	}
	return stamp
}

// Subject names a key's record for a message: by its URN, or else by its kind and name.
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
