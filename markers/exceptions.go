package markers

import (
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// This file has the cases in which a type or an object takes no markers, although its provider's schema gives it tags.

// withExceptions applies what package catalog knows of a type. It changes only one that would take markers according to its
// provider's schema.
func (t Type) withExceptions() Type {
	if t.WhyNot != "" {
		return t
	}
	kinds := catalog.Of(t.Native).Kinds
	t.WhyNot, t.IgnoresMarkers = kinds.NeverMarked, kinds.NeverMarked != ""
	t.Placement.Resubmits = t.Placement.Resubmits || kinds.Resubmits
	return t
}

// ForObject adjusts the type for one existing object, given its ID and its arn output. An object that was created before
// AWS supported tags on its type cannot take markers. Those are an ECS service whose ARN has the old, short form without
// the cluster's name, and a scalable target with no ARN.
func (t Type) ForObject(id, arn string) Type {
	hasShortARN := t.Native == "aws_ecs_service" && strings.HasPrefix(id, "arn:") && strings.Count(id, "/") == 1
	hasNoARN := t.Native == "aws_appautoscaling_target" && arn == ""
	if t.WhyNot == "" && (hasShortARN || hasNoARN) {
		t.WhyNot, t.IgnoresMarkers = "the object is older than its type's tags, and takes none", true
	}
	return t
}

// CameFromNeighbor reports whether the markers name a resource whose tags the cloud copies to the objects of other
// resources: an accepter's to its requester's connection, and an AKS cluster's to its route table. plunge does not mark
// such resources, but its first release did, and their markers may have overwritten those of the neighboring object.
func (t Tags) CameFromNeighbor() bool {
	urn := t.Resource()
	if urn == "" {
		return false
	}
	entry, _ := catalog.OfToken(string(urn.Type()))
	return entry.OverwritesNeighbors
}
