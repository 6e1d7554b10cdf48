package protocol

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// AuditRequest asks for an audit of a stack, or of one resource in it.
type AuditRequest struct {
	Stack    records.Stack `json:"stack"`
	Resource resource.URN  `json:"resource,omitempty"`
}

// RetagRequest is a `claim` or a `release`.
type RetagRequest struct {
	Stack   records.Stack `json:"stack"`
	Release bool          `json:"release,omitempty"`
	// URN is empty for a claim of every resource.
	URN resource.URN `json:"urn,omitempty"`
	// From is the owner whose markers may go: a "<project>/<stack>", or the digest of one.
	From string `json:"from,omitempty"`
	// ID names an object to release that no record holds. Provider says through which, if the stack has several.
	ID       string       `json:"id,omitempty"`
	Provider resource.URN `json:"provider,omitempty"`
}

// RetagReport is what a claim or a release would do, or has done.
type RetagReport struct {
	Changes []MarkerChange `json:"changes,omitempty"`
	// Settled counts the objects that are as wanted already.
	Settled int       `json:"settled,omitempty"`
	Skipped []Skipped `json:"skipped,omitempty"`
	// Refusal is about the objects that are left as they were, and should not be.
	Refusal *refusal.Error `json:"refusal,omitempty"`
	// Failed lists the resources whose change was tried, and did not work.
	Failed []resource.URN `json:"failed,omitempty"`
}

// MarkerChange is the change of one object. If the markers stay, only its record changes.
type MarkerChange struct {
	URN    resource.URN `json:"urn"`
	ID     string       `json:"id"`
	Before markers.Tags `json:"before,omitempty"`
	After  markers.Tags `json:"after,omitempty"`
}

// Skipped is an object that needs no markers.
type Skipped struct {
	URN resource.URN `json:"urn"`
	Why string       `json:"why"`
}
