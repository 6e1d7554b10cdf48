// Package policy writes the text of the IAM and Kubernetes admission policies that `plunge cloud-policy` prints. With
// one in place, the cloud itself keeps a role off the objects of other stacks. docs/operating.md says what each
// enforces.
//
// Both policies tell whose an object is by its stack marker: the tag or label [markers.StackKey], which plunge puts
// on an object to name the stack that owns it. Neither grants any access, and neither protects an unmarked object.
//
// The package only produces text. It must not call a cloud, or know where a stack's records are stored.
package policy

import (
	"errors"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// stackMarkers returns the value of each stack's marker. It checks the names, so that none has a character with a
// meaning in a policy's language.
func stackMarkers(placement markers.Placement, stacks []records.Stack) (values []string, _ error) {
	if len(stacks) == 0 {
		return nil, errors.New("a policy needs a stack")
	}
	for _, stack := range stacks {
		if err := stack.Check(); err != nil {
			return nil, err
		}
		values = lists.AppendNew(values, placement.StackMarker(stack.String()))
	}
	return values, nil
}
