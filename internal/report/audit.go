package report

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lists"
)

// Audit is the result of comparing a stack's records with its live objects.
type Audit struct {
	Heading
	Stack string `json:"stack"`
	// Resource is set if only that resource was audited. The cloud is then not searched for orphans.
	Resource resource.URN  `json:"resource,omitempty"`
	Result   Result        `json:"result"`
	Counts   map[State]int `json:"counts"`
	Objects  []Object      `json:"objects"`
	Unlisted []Unlisted    `json:"unlisted"`
}

// Result sums up an audit in one word.
type Result string

// The results.
const (
	Clean    Result = "clean"
	Findings Result = "findings"
	// Incomplete means that nothing wrong was found, but the state of some object is [Unknown].
	Incomplete Result = "incomplete"
)

// ExitCode returns the code with which `plunge audit` exits.
func (r Result) ExitCode() int {
	switch r {
	case Clean:
		return 0
	case Findings:
		return 2
	}
	return 1
}

// State says how a live object compares with its record.
type State string

// The states.
const (
	InSync State = "in-sync"
	// Changing means that another run is working on the object, or was during the audit.
	Changing State = "changing"
	// Drifted means that the object differs from its recorded inputs, as a refresh would show, in more than its markers.
	Drifted State = "drifted"
	// Gone means that the object has a record, but its provider does not find it.
	Gone State = "gone"
	// Unmarked means that the object should have markers, and has none or only some.
	Unmarked State = "unmarked"
	// OtherOwner means that the object has the markers of another stack, resource or store.
	OtherOwner State = "other-owner"
	// Orphan means that the object has this stack's markers, but no record.
	Orphan State = "orphan"
	// Unknown means that the object could not be read, or may have been left by a create that was cut short.
	Unknown State = "unknown"
)

// states lists the states in the order in which a report shows them.
var states = []State{InSync, Changing, Drifted, Gone, Unmarked, OtherOwner, Orphan, Unknown}

// IsFinding reports whether the state is known to need someone's attention.
func (s State) IsFinding() bool { return s != InSync && s != Changing && s != Unknown }

// Object is what the audit says about one object, whether or not anything is wrong with it. The object
// may be live, recorded, or both.
type Object struct {
	State State `json:"state"`
	// URN is that of the object's record. For an object with no record, it is the URN to use in the suggested commands.
	URN  resource.URN `json:"urn,omitempty"`
	Type string       `json:"type,omitempty"`
	ID   string       `json:"id,omitempty"`
	// PendingDelete is set for an object that its resource has replaced, and not yet deleted.
	PendingDelete bool   `json:"pendingDelete,omitempty"`
	Detail        string `json:"detail,omitempty"`
	// Markers are the object's live markers. They are set only if they are what is wrong.
	Markers    map[string]string `json:"markers,omitempty"`
	Properties []Property        `json:"properties,omitempty"`
	// Remedies are alternative ways to resolve the finding.
	Remedies []Remedy `json:"remedies,omitempty"`
}

// Property is a property that has drifted. Recorded or Live is left out where the property is absent, and both are if
// it is a secret.
type Property struct {
	Path     string          `json:"path"`
	Recorded json.RawMessage `json:"recorded,omitempty"`
	Live     json.RawMessage `json:"live,omitempty"`
	Secret   bool            `json:"secret,omitempty"`
}

// Remedy is a command that resolves a finding.
type Remedy struct {
	Purpose string `json:"purpose"`
	Command string `json:"command"`
}

// Unlisted names types whose objects could not be listed, so that an orphan among them would have been missed.
// Permission is set if the cause is a cloud permission that the provider lacks, and names it.
type Unlisted struct {
	// Package is empty if this concerns every package.
	Package string `json:"package,omitempty"`
	// Types is empty if this concerns every type of the package.
	Types      []string `json:"types"`
	Why        string   `json:"why"`
	Permission string   `json:"permission,omitempty"`
}

// NewAudit puts what was found in order, and sums it up.
func NewAudit(stack string, objects []Object, unlisted []Unlisted) Audit {
	a := Audit{Stack: stack, Result: Clean, Counts: map[State]int{}, Objects: append([]Object{}, objects...), Unlisted: merge(unlisted)}
	slices.SortFunc(a.Objects, func(x, y Object) int {
		return cmp.Or(slices.Index(states, x.State)-slices.Index(states, y.State), cmp.Compare(x.Detail, y.Detail),
			cmp.Compare(x.URN, y.URN), cmp.Compare(x.ID, y.ID))
	})
	for _, state := range states {
		a.Counts[state] = 0
	}
	for _, object := range objects {
		a.Counts[object.State]++
	}
	if slices.ContainsFunc(objects, func(object Object) bool { return object.State.IsFinding() }) {
		a.Result = Findings
	} else if a.Counts[Unknown] > 0 {
		a.Result = Incomplete
	}
	return a
}

// merge joins the entries that have the same package and reason.
func merge(unlisted []Unlisted) []Unlisted {
	merged := []Unlisted{}
	for _, u := range unlisted {
		i := slices.IndexFunc(merged, func(known Unlisted) bool { return known.Package == u.Package && known.Why == u.Why })
		if i < 0 {
			i, merged = len(merged), append(merged, u)
		}
		types := []string{}
		if len(u.Types) > 0 && len(merged[i].Types) > 0 {
			types = lists.Union(merged[i].Types, u.Types)
		}
		merged[i].Types = types
	}
	slices.SortFunc(merged, func(x, y Unlisted) int { return cmp.Or(cmp.Compare(x.Package, y.Package), cmp.Compare(x.Why, y.Why)) })
	return merged
}
