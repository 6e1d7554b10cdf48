package report

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lists"
)

// Audit is a stack's records, set against its objects.
type Audit struct {
	Heading
	Stack string `json:"stack"`
	// Resource is set if only that one was audited, and nothing was listed.
	Resource resource.URN  `json:"resource,omitempty"`
	Result   Result        `json:"result"`
	Counts   map[State]int `json:"counts"`
	Objects  []Object      `json:"objects"`
	Unlisted []Unlisted    `json:"unlisted"`
}

// Result is an audit in a word.
type Result string

// The results.
const (
	Clean    Result = "clean"
	Findings Result = "findings"
	// Incomplete has no finding, and an object of which nothing could be told.
	Incomplete Result = "incomplete"
)

// ExitCode is the command's.
func (r Result) ExitCode() int {
	switch r {
	case Clean:
		return 0
	case Findings:
		return 2
	}
	return 1
}

// State is how an object stands to the records.
type State string

// The states.
const (
	InSync State = "in-sync"
	// Changing is an object that another run is at work on, or was during the audit.
	Changing   State = "changing"
	Drifted    State = "drifted"
	Gone       State = "gone"
	Unmarked   State = "unmarked"
	OtherOwner State = "other-owner"
	Orphan     State = "orphan"
	Unknown    State = "unknown"
)

// states are in the order of a report.
var states = []State{InSync, Changing, Drifted, Gone, Unmarked, OtherOwner, Orphan, Unknown}

// IsFinding reports whether the state is known to need someone's attention.
func (s State) IsFinding() bool { return s != InSync && s != Changing && s != Unknown }

// Object is what the audit has found of one live object, or of one that should be.
type Object struct {
	State State `json:"state"`
	// URN is the record's. For an object that has none, it is the one that the commands take.
	URN  resource.URN `json:"urn,omitempty"`
	Type string       `json:"type,omitempty"`
	ID   string       `json:"id,omitempty"`
	// PendingDelete is set for an object that its resource has replaced, and not yet deleted.
	PendingDelete bool   `json:"pendingDelete,omitempty"`
	Detail        string `json:"detail,omitempty"`
	// Markers are the live ones, where they are what is wrong.
	Markers    map[string]string `json:"markers,omitempty"`
	Properties []Property        `json:"properties,omitempty"`
	// Remedies are alternatives.
	Remedies []Remedy `json:"remedies,omitempty"`
}

// Property is one that has drifted. A side on which it is absent is left out, and so are both if it is a secret.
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

// Unlisted is types among whose objects an orphan would have been missed.
type Unlisted struct {
	// Package is empty where it is all of them.
	Package string `json:"package,omitempty"`
	// Types is empty where it is all of the package's.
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

// merge joins the types that have one reason.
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
