package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// The versions of an [Unstored]. It has the lowest that can hold it, so that an earlier plunge reads what it can.
const (
	// UnstoredFormat has changes to records.
	UnstoredFormat = 1
	// UnstoredStepsFormat adds steps.
	UnstoredStepsFormat = 2
)

// Unstored is what an update had in hand when its store failed. Its secrets are ciphertext, as in the records.
type Unstored struct {
	Format  int                         `json:"plungeUnstored"`
	Stack   records.Stack               `json:"stack"`
	Secrets *apitype.SecretsProvidersV1 `json:"secrets"`
	UnstoredChanges
	// Steps are the results that never reached the host. They come after the changes.
	Steps []FinishedStep `json:"steps,omitempty"`
	// Program is the version of the program that made those steps, if it had a stamp.
	Program *records.Program `json:"program,omitempty"`
}

// Without leaves out the changes and the steps at some keys.
func (u Unstored) Without(keys []string) (_ Unstored, err error) {
	ofChanges := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return slices.ContainsFunc(u.Steps, func(step FinishedStep) bool { return step.KeyIn(u.Stack) == key }) &&
			!slices.ContainsFunc(u.Changes, func(change Change) bool { return change.Key == key })
	})
	u.Steps = slices.DeleteFunc(slices.Clone(u.Steps), func(step FinishedStep) bool { return slices.Contains(keys, step.KeyIn(u.Stack)) })
	u.UnstoredChanges, err = u.UnstoredChanges.Without(ofChanges)
	return u, err
}

// HasKey reports whether the results are encrypted with a secrets provider's key.
func (u Unstored) HasKey(secrets *apitype.SecretsProvidersV1) bool {
	return secrecy.SameKey(secrets, u.Secrets)
}

// UnstoredChanges is the changes that a ledger was left with when its store failed.
type UnstoredChanges struct {
	Run     string   `json:"run"`
	Changes []Change `json:"changes"`
}

// Change is what one key held, and what it was to hold. Each is a record as stored, or absent.
type Change struct {
	Key string          `json:"key"`
	Was json.RawMessage `json:"was,omitempty"`
	Is  json.RawMessage `json:"is,omitempty"`
	// MovesTo is the key at which a renamed resource goes on.
	MovesTo string `json:"movesTo,omitempty"`
	// Yields is set for a change that any later run makes again, and so gives way to one.
	Yields bool `json:"yields,omitempty"`
}

// EntryLabel is that of the fact by which a refused recovery names the change that is in its way.
const EntryLabel = "key"

// Without leaves out the changes at some keys. The two sides of a rename go together, since one alone
// would lose the object or record it twice.
func (u UnstoredChanges) Without(keys []string) (UnstoredChanges, error) {
	left := map[string]bool{}
	for _, key := range keys {
		if !slices.ContainsFunc(u.Changes, func(change Change) bool { return change.Key == key }) {
			return u, fmt.Errorf("the file has no entry with the key %q", key)
		}
		left[key] = true
	}
	for before := 0; before != len(left); {
		before = len(left)
		for _, change := range u.Changes {
			if change.MovesTo != "" && (left[change.Key] || left[change.MovesTo]) {
				left[change.Key], left[change.MovesTo] = true, true
			}
		}
	}
	u.Changes = slices.DeleteFunc(slices.Clone(u.Changes), func(change Change) bool { return left[change.Key] })
	return u, nil
}

// FinishedStep is a create, an update or a delete that has taken effect.
type FinishedStep struct {
	Type apitype.OperationType `json:"type"`
	// State is the resource's state after the step, or the one that the step has deleted.
	State *records.State `json:"state"`
	// OldCreated and OldModified are the times of the state that the step started from, if there was one.
	// They show whether another run has replaced or changed the resource since.
	OldCreated  *time.Time `json:"oldCreated,omitempty"`
	OldModified *time.Time `json:"oldModified,omitempty"`
}

func (s FinishedStep) IsDamaged() bool {
	return s.State == nil || !s.State.URN.IsValid() || s.State.Type == "" ||
		s.Type != apitype.OperationTypeCreating && s.Type != apitype.OperationTypeUpdating && s.Type != apitype.OperationTypeDeleting
}

func (s FinishedStep) KeyIn(stack records.Stack) string {
	if s.State == nil {
		return ""
	}
	return stack.Key(records.KindResource, string(s.State.URN))
}

// StoreStamp identifies a store.
type StoreStamp struct {
	// ID is the store's ID. It is empty if a run did not need to read it, or found none stored.
	ID string `json:"storeID,omitempty"`
	// Location is the ID that the store's location alone gives. It is known without a request.
	Location string `json:"location,omitempty"`
}

// Receipt answers a batch of journal entries. The CLI ignores it, and the job reads it on the way.
type Receipt struct {
	// Stored is false once the update has failed. A batch may then be acknowledged only so that the CLI does not
	// panic, so the job keeps its results until the host has reported on the whole run.
	Stored bool `json:"stored"`
	// Store comes with each receipt, since the store or the host may be gone by the time that the job saves a result.
	Store StoreStamp `json:"store"`
}
