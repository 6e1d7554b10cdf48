// Package report defines what `plunge status`, `plunge audit` and `plunge log` print: the JSON that the docs promise, the
// properties in which an object differs from its record, and the text for a terminal or a CI summary.
//
// A store is plunge's state backend, and a record is what it keeps for one resource. An object is the thing in the cloud
// that a resource stands for, and its markers are the tags that say which stack, resource and store own it. A run is one
// plunge command at work on a stack, such as `plunge up`.
//
// The caller gathers the facts. This package does no I/O, and must not know how a store or a provider is reached.
package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// Version is the version of the reports' JSON. It goes up if a field is removed or changes its meaning.
const Version = 1

// Heading begins each report. The caller fills it in, with [Version] and the store's URL.
type Heading struct {
	Version int    `json:"version"`
	Store   string `json:"store"`
}

// Status is one stack, with its resources.
type Status struct {
	Heading
	Stack
	// Resources are in the order of the tree: each comes after its parent.
	Resources []Resource `json:"resources"`
	// Readers are the stacks that have a StackReference to this one.
	Readers []Reader `json:"readers,omitempty"`
}

// Overview is every stack of a store.
type Overview struct {
	Heading
	Stacks []Stack `json:"stacks"`
}

// Keeper says which program keeps a stack's state: plunge in records, or stock Pulumi in a checkpoint.
type Keeper string

// The keepers.
const (
	KeptByPlunge Keeper = "plunge"
	KeptByStock  Keeper = "stock"
)

// Stack sums up a stack.
type Stack struct {
	// Name is "<project>/<stack>".
	Name string `json:"stack"`
	// StoreID is the store's own ID. Objects carry it in a marker, which tells apart stacks of one name in two stores.
	StoreID string `json:"storeId,omitempty"`
	// KeptBy is empty for a stack that could not be read.
	KeptBy     Keeper    `json:"keptBy,omitempty"`
	Counts     Counts    `json:"counts"`
	LastChange *Change   `json:"lastChange,omitempty"`
	Hold       *Hold     `json:"hold,omitempty"`
	Runs       []Run     `json:"runs"`
	Problems   []Problem `json:"problems"`
	// Protection has the rules that `plunge protect` has stored with the stack.
	Protection records.Protection `json:"protection,omitzero"`
}

// Counts are the numbers of a stack's resources. Marker, Unmarked and Record count only resources that have an object.
type Counts struct {
	Resources         int `json:"resources"`
	Marker            int `json:"marker"`
	Unmarked          int `json:"unmarked"`
	Record            int `json:"record"`
	PendingOperations int `json:"pendingOperations"`
	PendingDeletes    int `json:"pendingDeletes"`
	// NoStoreMarker counts the marked objects that name no store, and so are not safe from a stack of the same name in another.
	NoStoreMarker int `json:"noStoreMarker"`
}

// Change is when a state was last changed, on the clock of the machine that did it.
type Change struct {
	Time time.Time       `json:"time"`
	By   *records.Runner `json:"by,omitempty"`
}

// Hold says that someone has frozen the stack with `plunge hold`, so that no run can change it. It has nothing to do with
// the resources that a [Run] has reserved.
type Hold struct {
	Reason string         `json:"reason"`
	By     records.Runner `json:"by"`
	Since  time.Time      `json:"since"`
	// Command is the command line that lifts the hold.
	Command string `json:"command"`
}

// Run is a run that has a lease on the stack. A run keeps renewing its lease to show that it is alive. Exclusive is set
// if it has reserved the whole stack. Holds lists the single resources that it has reserved, and is filled in by [NewStatus].
type Run struct {
	ID string         `json:"id"`
	By records.Runner `json:"by"`
	// Live is set if it was seen to renew its lease. If not, it may have died.
	Live      bool           `json:"live"`
	Exclusive bool           `json:"exclusive"`
	Holds     []resource.URN `json:"holds"`
}

// Problem is something that would stop a run of the stack.
type Problem struct {
	// Name is the error's name, if the problem is a refusal: an error by which plunge declines to go on, and says why.
	Name    string   `json:"name,omitempty"`
	Cause   string   `json:"cause"`
	Details []string `json:"details,omitempty"`
	Fix     string   `json:"fix,omitempty"`
}

// Owner says how plunge knows that a resource's object belongs to the stack.
type Owner string

// The owners.
const (
	// OwnedByMarker is for an object that had this stack's markers when a run last saw it.
	OwnedByMarker Owner = "marker"
	// NotYetMarked is for an object whose type may take markers, but that has not been seen with them.
	NotYetMarked Owner = "unmarked"
	// OwnedByRecord is for an object that gets no markers, as when its type has no tags. Only its record shows whose it is.
	OwnedByRecord Owner = "record"
	// NoObject is for a resource that has no object to own, or that stock Pulumi keeps.
	NoObject Owner = "none"
)

// Resource is what the store knows of one URN. Why gives the reason for Owner, in words, and NamedBy says who chose the
// object's name in the cloud. PendingDeletes are the IDs of objects that have been replaced, and not yet deleted.
type Resource struct {
	URN    resource.URN `json:"urn"`
	Type   string       `json:"type"`
	Name   string       `json:"name"`
	Parent resource.URN `json:"parent,omitempty"`
	ID     resource.ID  `json:"id,omitempty"`

	Owner      Owner         `json:"owner"`
	Why        string        `json:"why,omitempty"`
	NamedBy    records.Namer `json:"namedBy,omitempty"`
	LastChange *Change       `json:"lastChange,omitempty"`

	// Unfindable is set if the object could not be found again if its record were lost, and says what it has that is the reason.
	Unfindable string `json:"unfindable,omitempty"`
	// NoStoreMarker is set for a marked object that names no store.
	NoStoreMarker bool `json:"noStoreMarker,omitempty"`

	// MarkedForFormerStack is set if the markers still name the stack that the resource was moved from, or its stack's former name.
	MarkedForFormerStack bool `json:"markedForFormerStack,omitempty"`

	// HeldBy is the ID of the [Run] that has reserved the resource, if any.
	HeldBy            string        `json:"heldBy,omitempty"`
	PendingOperations []Operation   `json:"pendingOperations,omitempty"`
	PendingDeletes    []resource.ID `json:"pendingDeletes,omitempty"`
}

// Operation is a provider call with no recorded result.
type Operation struct {
	// Type is Pulumi's word for the pending operation, such as "creating".
	Type string `json:"type"`
	// Run is empty if the run that began it has ended.
	Run string `json:"run,omitempty"`
}

// NewStatus puts the resources in the order of the tree. From them it fills in the stack's Counts and LastChange, and the
// Holds of each run.
func NewStatus(stack Stack, resources []Resource) Status {
	status := Status{Stack: stack, Resources: []Resource{}}
	status.Counts.Resources = len(resources)
	byOwner := map[Owner]*int{OwnedByMarker: &status.Counts.Marker, NotYetMarked: &status.Counts.Unmarked, OwnedByRecord: &status.Counts.Record}
	for _, branch := range tree(resources) {
		r := branch.Resource
		status.Resources = append(status.Resources, r)
		if count := byOwner[r.Owner]; count != nil {
			*count++
		}
		if r.NoStoreMarker {
			status.Counts.NoStoreMarker++
		}
		status.Counts.PendingOperations += len(r.PendingOperations)
		status.Counts.PendingDeletes += len(r.PendingDeletes)
		if r.LastChange != nil && (status.LastChange == nil || r.LastChange.Time.After(status.LastChange.Time)) {
			status.LastChange = r.LastChange
		}
		if i := slices.IndexFunc(status.Runs, func(run Run) bool { return run.ID == r.HeldBy }); i >= 0 {
			status.Runs[i].Holds = append(status.Runs[i].Holds, r.URN)
		}
	}
	return status
}

// branch is a resource's place in the tree. lead is drawn ahead of its first line, and guide ahead of the others.
type branch struct {
	Resource
	lead, guide string
	hasChildren bool
}

// tree puts the resources in depth-first order. Each appears once, even in a broken state: a resource whose parent is
// missing, or that is its own ancestor, becomes a root.
func tree(resources []Resource) (branches []branch) {
	resources = slices.SortedFunc(slices.Values(resources), func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.URN, b.URN))
	})
	children, unplaced := map[resource.URN][]Resource{}, map[resource.URN]bool{}
	for _, r := range resources {
		children[r.Parent], unplaced[r.URN] = append(children[r.Parent], r), true
	}
	var place func(r Resource, lead, guide string)
	place = func(r Resource, lead, guide string) {
		unplaced[r.URN] = false
		below := slices.DeleteFunc(children[r.URN], func(child Resource) bool { return !unplaced[child.URN] })
		branches = append(branches, branch{r, lead, guide, len(below) > 0})
		for i, child := range below {
			if i < len(below)-1 {
				place(child, guide+"├─ ", guide+"│  ")
			} else {
				place(child, guide+"└─ ", guide+"   ")
			}
		}
	}
	isStack := func(r Resource) bool { return r.Type == string(resource.RootStackType) && r.Parent == "" }
	isRoot := func(r Resource) bool { _, known := unplaced[r.Parent]; return !known }
	for _, turn := range []func(Resource) bool{isStack, isRoot, func(Resource) bool { return true }} {
		for _, r := range resources {
			if unplaced[r.URN] && turn(r) {
				place(r, "", "")
			}
		}
	}
	return branches
}
