package report

import (
	"encoding/json"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// This file has the JSON of `plunge log`, `plunge log show`, `plunge diff` and `plunge restore`, which docs/formats.md promises.

// Log is some of a stack's runs, newest first.
type Log struct {
	Heading
	Stack string      `json:"stack"`
	Runs  []LoggedRun `json:"runs"`
	// HasMore is set if the limit was reached, so that there may be earlier runs.
	HasMore bool `json:"hasMore"`
}

// LoggedRun is one run or command that has changed a stack.
type LoggedRun struct {
	// Number is 0 for an update in stock Pulumi's history.
	Number   int    `json:"number,omitempty"`
	LoggedBy Keeper `json:"loggedBy"`
	Kind     string `json:"kind"`
	// Result is "succeeded", "failed", "interrupted", "running" or "unreadable".
	Result  string         `json:"result"`
	Started time.Time      `json:"started,omitzero"`
	Ended   time.Time      `json:"ended,omitzero"`
	Expires time.Time      `json:"expires,omitzero"`
	By      records.Runner `json:"by,omitzero"`
	Message string         `json:"message,omitempty"`
	Commit  string         `json:"commit,omitempty"`
	// Counts counts the resources by what was done to them.
	Counts  map[string]int `json:"counts"`
	Changes []StateChange  `json:"changes,omitempty"`
}

// Running is the result of a run that is still at work.
const Running = "running"

// StateChange is a change to one resource, or to another part of a stack's state, such as an output.
type StateChange struct {
	// Operation is "create", "update", "replace", "rename" or "delete".
	Operation string       `json:"operation"`
	Kind      records.Kind `json:"kind"`
	// URN is set for a resource, and Name for anything else.
	URN       resource.URN `json:"urn,omitempty"`
	FormerURN resource.URN `json:"formerUrn,omitempty"`
	Name      string       `json:"name,omitempty"`
	// The rest is not in the list of runs. FormerID is set only if it differs from ID.
	ID         string           `json:"id,omitempty"`
	FormerID   string           `json:"formerId,omitempty"`
	Properties []PropertyChange `json:"properties,omitempty"`
	// IsIncomplete is set if the log no longer has one side of the change, and so cannot say which properties differ.
	IsIncomplete bool `json:"isIncomplete,omitempty"`
}

// Section is a part of a resource's state.
type Section string

// The sections. Options are such things as a resource's parent and dependencies, and whether it is protected.
const (
	InInputs  Section = "inputs"
	InOutputs Section = "outputs"
	InOptions Section = "options"
)

// PropertyChange is one value that was added, changed or removed. A secret's value is the text "[secret]".
type PropertyChange struct {
	In   Section         `json:"in"`
	Path string          `json:"path"`
	Old  json.RawMessage `json:"old,omitempty"`
	New  json.RawMessage `json:"new,omitempty"`
	// MayBeSame is set for a secret that could not be decrypted, and whose ciphertext has changed.
	MayBeSame bool `json:"mayBeSame,omitempty"`
}

// ShownRun is one run, with the properties that it has changed.
type ShownRun struct {
	Heading
	Stack string `json:"stack"`
	LoggedRun
}

// Difference is how a stack's state differs between two points. From and To are as in "12", "before-12" or "now".
type Difference struct {
	Heading
	Stack   string        `json:"stack"`
	From    string        `json:"from"`
	To      string        `json:"to"`
	Changes []StateChange `json:"changes"`
}

// Restore is what `plunge restore` would do, or has done.
type Restore struct {
	Difference
	// Point is To in words.
	Point string `json:"point"`
	// BringsBack is set if the stack has been removed, and Finishes if an earlier restore was cut short.
	BringsBack bool `json:"bringsBack,omitempty"`
	Finishes   bool `json:"finishes,omitempty"`
	// Unrecorded are the objects that have a record now, and are left with none.
	Unrecorded []UnrecordedObject `json:"unrecorded"`
	// Commit is that of the program which had been deployed at that point, if it is known.
	Commit string `json:"commit,omitempty"`
	// Digest identifies the present state, so that only the change which was shown is made.
	Digest string `json:"digest"`
	// Run is the restore's own number in the log, once it is done.
	Run int `json:"run,omitempty"`
}

// ChangesNothing reports whether the stack has that state already.
func (r Restore) ChangesNothing() bool { return len(r.Changes) == 0 && !r.BringsBack && !r.Finishes }

// UnrecordedObject is an object that a restore leaves in the cloud with no record.
type UnrecordedObject struct {
	URN resource.URN `json:"urn"`
	ID  string       `json:"id"`
	// Import is the command that gives it a record again.
	Import string `json:"import"`
}
