package protocol

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// AuditRequest is the request of `plunge audit`, which compares a stack's records with the objects in the cloud. If
// Resource is set, only that resource is audited.
type AuditRequest struct {
	Stack    records.Stack `json:"stack"`
	Resource resource.URN  `json:"resource,omitempty"`
}

// RetagRequest is the request of `plunge claim` or, if Release is set, of `plunge release`. Both change an object's
// markers, which are the tags or labels that say which stack and resource own it. A claim writes this stack's markers.
// A release takes them off and drops the record, and leaves the object in the cloud.
//
// The request only plans the changes. The job has them made by a second call.
type RetagRequest struct {
	Stack   records.Stack `json:"stack"`
	Release bool          `json:"release,omitempty"`
	// URN is the resource to claim or release. It is empty for `claim --all`. With ID, it gives only the object's type.
	URN resource.URN `json:"urn,omitempty"`
	// From names another stack whose markers may be overwritten or taken off, as "<project>/<stack>" or the digest of
	// that.
	From string `json:"from,omitempty"`
	// ID is set to release an object that has no record. Provider is then the URN of the provider resource through
	// which to reach it, and is needed only if the stack has several.
	ID       string       `json:"id,omitempty"`
	Provider resource.URN `json:"provider,omitempty"`
}

// RetagReport is what a claim or a release would do, or has done.
type RetagReport struct {
	Changes []MarkerChange `json:"changes,omitempty"`
	// Settled counts the objects that are as the command wants them already.
	Settled int       `json:"settled,omitempty"`
	Skipped []Skipped `json:"skipped,omitempty"`
	// Refusal lists the objects that needed a change and do not get it, each with the cause. The rest of the report
	// holds all the same.
	Refusal *refusal.Error `json:"refusal,omitempty"`
	// Failed lists the resources whose change was tried, and did not work.
	Failed []resource.URN `json:"failed,omitempty"`
}

// MarkerChange gives one object's markers before and after a claim or a release. If the two are the same, only the
// object's record changes.
type MarkerChange struct {
	URN    resource.URN `json:"urn"`
	ID     string       `json:"id"`
	Before markers.Tags `json:"before,omitempty"`
	After  markers.Tags `json:"after,omitempty"`
}

// Skipped is a resource that the command leaves alone because it needs no markers. Why gives the user the reason.
type Skipped struct {
	URN resource.URN `json:"urn"`
	Why string       `json:"why"`
}
