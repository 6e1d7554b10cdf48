// Package runlog keeps a stack's log of runs, and works out from it what the stack's state was at an earlier point.
//
// A run, here, is any command that has changed the stack. It has one entry, with a number. The entry is written before the run's
// first change and again at its end, so a run that is killed has one too.
//
// The log holds no snapshots. An entry keeps only the records that its run has replaced, each saved before it is overwritten.
// Each content that a record has had has an edition, which names the entry of the run that wrote it. An earlier state is the
// present one with the editions of later runs swapped for those that they replaced. Every entry has a digest of the editions
// that the whole stack had at its end, so a state that has been worked out is known to be the true one, or is refused.
//
// The package must not know how runs claim and order their writes, and never changes a record of the state.
package runlog

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

// format is the version of the entries that this plunge writes, and the newest that it reads.
const format = 1

// DefaultRetention is how long an entry is kept, unless its run is told otherwise.
const DefaultRetention = 90 * 24 * time.Hour

// Result says how a run has ended. It is empty in the entry of a run that is still at work, or was killed.
type Result string

// The results.
const (
	Succeeded   Result = "succeeded"
	Failed      Result = "failed"
	Interrupted Result = "interrupted"
	// Unreadable is never stored. It stands for an entry that is damaged, or that a newer plunge wrote.
	Unreadable Result = "unreadable"
)

// ResultOf returns the result of a command that has ended with err.
func ResultOf(err error) Result {
	if err != nil {
		return Failed
	}
	return Succeeded
}

// Description is what a run says of itself.
type Description struct {
	// Kind is the kind of a Pulumi update, such as "update" or "destroy", or else the command, such as "stack import".
	Kind    string           `json:"kind,omitempty"`
	Started time.Time        `json:"started,omitzero"`
	Runner  records.Runner   `json:"runner,omitzero"`
	Message string           `json:"message,omitempty"`
	Program *records.Program `json:"program,omitempty"`
	// Update is set if Pulumi's engine did the work.
	Update *Update `json:"update,omitempty"`
	// RenamedFrom is set in the new name's entry of a rename, and RenamedTo in the old name's.
	RenamedFrom *records.Stack `json:"renamedFrom,omitempty"`
	RenamedTo   *records.Stack `json:"renamedTo,omitempty"`
	// MovedTo is the stack to which the run moves resources.
	MovedTo *records.Stack `json:"movedTo,omitempty"`
	// Plan is the ID of the saved plan that an update applies. Recovers is the Lease of the run whose results a recovery stores.
	Plan     string `json:"plan,omitempty"`
	Recovers string `json:"recovers,omitempty"`
	// Tags are those of a stack that the run removes.
	Tags map[apitype.StackTagName]string `json:"tags,omitempty"`
}

// Update is what the Automation API wants to know of an update, besides the rest of its [Description].
type Update struct {
	Environment     map[string]string      `json:"environment,omitempty"`
	ResourceChanges map[apitype.OpType]int `json:"resourceChanges,omitempty"`
}

// Entry is one run in a stack's log.
type Entry struct {
	Format int `json:"format"`
	// Number counts the stack's runs in the order in which they began to write. It is stored only in the entry's key.
	Number int `json:"-"`
	// ID is random, and begins each edition that the run writes.
	ID string `json:"id,omitempty"`
	Description
	// Lease is the ID of the lease that shows whether the run is alive.
	Lease   string    `json:"lease,omitempty"`
	Result  Result    `json:"result,omitempty"`
	Ended   time.Time `json:"ended,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Before and After are digests of the stack's editions, as the run found and left them. Either is empty if the stack did not
	// exist then, or had only part of its state. IsNote is set for a command that changes no record, and so has neither.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	IsNote bool   `json:"isNote,omitempty"`
	// Overlapped is set if another run was at work too. The entry then lists all the editions of After.
	Overlapped bool `json:"overlapped,omitempty"`
	// Counts counts the changes to resources.
	Counts map[Operation]int `json:"counts,omitempty"`
	// Part is as much of the entry's details as fits beside the rest. HasMoreParts is set if a run that has ended has others.
	Part
	HasMoreParts bool `json:"hasMoreParts,omitempty"`
}

// Part is some of an entry's details. They are split up so that no single write is large.
type Part struct {
	// Secrets is the secrets provider with which the secrets in Replaced are encrypted.
	Secrets *apitype.SecretsProvidersV1 `json:"secrets,omitempty"`
	// Replaced are records as they were before the run. A run that has not ended may also have saved some that it never replaced.
	Replaced []*records.Record `json:"replaced,omitempty"`
	Changes  []Change          `json:"changes,omitempty"`
	// Editions is described at [Entry.Overlapped].
	Editions Editions `json:"editions,omitempty"`
}

// HasEnded reports whether the run has written its result.
func (e *Entry) HasEnded() bool { return e.Result != "" }

// HasExpired reports whether the entry's time is up. Such an entry is no longer shown, though it may not have been deleted yet.
func (e *Entry) HasExpired(now time.Time) bool {
	return e.Result != Unreadable && !now.Before(e.Expires)
}

// writerOf returns the ID of the entry whose run wrote an edition. For one that was written with no log, it is no entry's.
func writerOf(edition string) string {
	id, _, _ := strings.Cut(edition, ".")
	return id
}

// Editions has the edition of each record of a state, by the record's key.
type Editions map[string]string

// Digest identifies the state.
func (e Editions) Digest() string {
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(e)) {
		fmt.Fprintln(hash, key, e[key])
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}
