package records

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// DamagedError is the error of [Decode] for a record that cannot be read. It wraps the refusal that the user sees.
type DamagedError struct {
	// Cause says what is wrong with the record.
	Cause   error
	refused *refusal.Error
}

func (e *DamagedError) Error() string { return e.refused.Error() }
func (e *DamagedError) Unwrap() error { return e.refused }

// MissingReferencesError is the error of [Assemble] for records that do not form a whole state. It wraps the refusal
// that the user sees.
type MissingReferencesError struct {
	Missing []MissingReference
	refused *refusal.Error
}

// MissingReference is a reference whose target has no record, or depends on the referrer in turn.
type MissingReference struct {
	Referrer resource.URN
	Target   Reference
	// Item describes it for the user.
	Item refusal.Item
}

func (e *MissingReferencesError) Error() string { return e.refused.Error() }
func (e *MissingReferencesError) Unwrap() error { return e.refused }
