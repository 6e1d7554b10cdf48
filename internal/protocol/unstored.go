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

// The values of [Unstored.Format]. Results get the lowest format that can hold them, so that an older plunge can still
// recover them where possible.
const (
	// UnstoredFormat has only changes to records.
	UnstoredFormat = 1
	// UnstoredStepsFormat may also have steps. A file whose results are encrypted as a whole has this format too, even
	// if it has no steps.
	UnstoredStepsFormat = 2
)

// Unstored holds the results that an update could not store, because the store or the host failed after providers had
// changed objects. The job saves it in a local file, and `plunge stack recover` later sends it to the host, which
// writes it to the records. Its secrets are ciphertext, as in the records.
type Unstored struct {
	Format int           `json:"plungeUnstored"`
	Stack  records.Stack `json:"stack"`
	// Secrets is the stack's secrets provider, whose key has encrypted the secrets in the results.
	Secrets *apitype.SecretsProvidersV1 `json:"secrets"`
	UnstoredChanges
	// Steps are the results that the job saw and the host never turned into changes. A recovery applies them after the
	// changes.
	Steps []FinishedStep `json:"steps,omitempty"`
	// Program is the git commit of the program that made those steps, or nil if that is not known.
	Program *records.Program `json:"program,omitempty"`
	// SkipsOvertaken is never in a file. It is set for the recovery that a command such as `up` makes by itself, which passes
	// over a result that another run has overtaken, if that loses no object. `plunge stack recover` leaves that to the user.
	SkipsOvertaken bool `json:"skipsOvertaken,omitempty"`
}

// Recovered is what a recovery has done.
type Recovered struct {
	// Written counts the records that it has written or removed.
	Written int `json:"written"`
	// Overtaken has the URNs of the resources whose results it has passed over because of [Unstored.SkipsOvertaken].
	Overtaken []string `json:"overtaken,omitempty"`
}

// Without returns a copy that lacks the changes and the steps at the given record keys, for `stack recover --skip`. It
// fails if a key has neither a change nor a step. The changes of a rename are left out together, as in
// [UnstoredChanges.Without], but a step is left out only if its own key is given.
func (u Unstored) Without(keys []string) (_ Unstored, err error) {
	// A key that only a step has is valid here, but UnstoredChanges.Without would reject it.
	changeKeys := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return slices.ContainsFunc(u.Steps, func(step FinishedStep) bool { return step.KeyIn(u.Stack) == key }) &&
			!slices.ContainsFunc(u.Changes, func(change Change) bool { return change.Key == key })
	})
	u.Steps = slices.DeleteFunc(slices.Clone(u.Steps), func(step FinishedStep) bool { return slices.Contains(keys, step.KeyIn(u.Stack)) })
	u.UnstoredChanges, err = u.UnstoredChanges.Without(changeKeys)
	return u, err
}

// IsEncryptedWith reports whether the given secrets provider has the encryption key that the results were saved under. If it
// does not, they are from another stack, even if the name is the same.
func (u Unstored) IsEncryptedWith(secrets *apitype.SecretsProvidersV1) bool {
	return secrecy.SameKey(secrets, u.Secrets)
}

// UnstoredChanges are the writes to records that the host had prepared, and could not make because the store failed.
type UnstoredChanges struct {
	// Run is the ID of the run that failed. A recovery uses it to tell that run's own writes from those of later runs.
	Run     string   `json:"run"`
	Changes []Change `json:"changes"`
}

// Change is one write to a record that was not made. Was is the record that the run last saw at Key, and Is the one
// that it meant to write, both encoded as in the store. Was is empty for a new record, and Is for a removal.
type Change struct {
	Key string          `json:"key"`
	Was json.RawMessage `json:"was,omitempty"`
	Is  json.RawMessage `json:"is,omitempty"`
	// MovesTo is set on the change at a renamed resource's old key, and is its new key.
	MovesTo string `json:"movesTo,omitempty"`
	// Yields is set for a change that any later run would make again: one that only a refresh made, or one to a record
	// that is not a resource's. If the record has changed since, a recovery drops this change and is not refused.
	Yields bool `json:"yields,omitempty"`
}

// EntryLabel is the label under which the refusal of a recovery gives the key of each change or step that is in the
// way. The job collects those keys from the refusal's facts, to print a `stack recover --skip` command.
const EntryLabel = "key"

// Without returns a copy that lacks the changes at the given record keys. It fails if a key has no change. Given either
// key of a rename it leaves out both, since one side alone would lose the object or record it twice.
func (u UnstoredChanges) Without(keys []string) (UnstoredChanges, error) {
	skipped := map[string]bool{}
	for _, key := range keys {
		if !slices.ContainsFunc(u.Changes, func(change Change) bool { return change.Key == key }) {
			return u, fmt.Errorf("the file has no entry with the key %q", key)
		}
		skipped[key] = true
	}
	// Renames can form a chain, as from a to b and from b to c, so repeat until a pass adds no key.
	for before := 0; before != len(skipped); {
		before = len(skipped)
		for _, change := range u.Changes {
			if change.MovesTo != "" && (skipped[change.Key] || skipped[change.MovesTo]) {
				skipped[change.Key], skipped[change.MovesTo] = true, true
			}
		}
	}
	u.Changes = slices.DeleteFunc(slices.Clone(u.Changes), func(change Change) bool { return skipped[change.Key] })
	return u, nil
}

// FinishedStep is a create, an update or a delete that a provider has carried out, and whose result is not stored.
type FinishedStep struct {
	Type apitype.OperationType `json:"type"`
	// State is the resource's state after the step, or the one that the step has deleted.
	State *records.State `json:"state"`
	// OldCreated and OldModified are the times of the state that the step started from, if there was one.
	// They show whether another run has replaced or changed the resource since.
	OldCreated  *time.Time `json:"oldCreated,omitempty"`
	OldModified *time.Time `json:"oldModified,omitempty"`
}

// IsDamaged reports whether a step that was read from a file is unfit to recover: it has no state, its state lacks a
// valid URN or a type, or it is not a create, an update or a delete.
func (s FinishedStep) IsDamaged() bool {
	return s.State == nil || !s.State.URN.IsValid() || s.State.Type == "" ||
		s.Type != apitype.OperationTypeCreating && s.Type != apitype.OperationTypeUpdating && s.Type != apitype.OperationTypeDeleting
}

// KeyIn returns the key of the record of the step's resource in a stack. It is empty if the step has no state.
func (s FinishedStep) KeyIn(stack records.Stack) string {
	if s.State == nil {
		return ""
	}
	return stack.Key(records.KindResource, string(s.State.URN))
}

// StoreStamp identifies a store. It is saved with unstored results, so that they are not recovered into another.
type StoreStamp struct {
	// ID is the ID that the store keeps, and that goes with it if it is moved. In a [Receipt] it is empty if the run
	// has not had to read it, or found none stored.
	ID string `json:"storeID,omitempty"`
	// Location is an ID that is derived from where the store is. It is known without reading the store, and so
	// identifies the store when ID is empty.
	Location string `json:"location,omitempty"`
}

// Receipt is the body of the host's reply to a batch of the engine's journal entries. The CLI ignores it. The job reads
// it as it passes the reply on, to learn whether it must keep its own copy of the batch's results.
type Receipt struct {
	// Stored is false once the update has failed. The host may then acknowledge a batch that it has not stored, as
	// when an error would make the CLI panic. So the job keeps the batch's results until the host has reported on
	// the whole run.
	Stored bool `json:"stored"`
	// Store comes with each receipt, since the store or the host may be gone by the time that the job saves a result.
	Store StoreStamp `json:"store"`
}
