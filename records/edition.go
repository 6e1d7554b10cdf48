package records

import (
	"cmp"
	"slices"
)

// contentKinds are the kinds of record that make up a stack's state.
var contentKinds = []Kind{KindResource, KindOutput, KindSnippet, KindExtension, KindSnapshot}

// Content returns what a record adds to the stack's state, without what only says that a run is at work on it. Its edition is
// always set. It returns nil for nil, and for a record that adds nothing, such as one with only a pending operation.
func (r *Record) Content() *Record {
	if r == nil || !slices.Contains(contentKinds, r.Kind) || r.Kind == KindResource && len(r.States) == 0 {
		return nil
	}
	content := *r
	// A record of the first release has no edition. The other two also stay the same until its content changes.
	content.Edition = cmp.Or(r.Edition, r.Revision, r.WriteID)
	content.Format, content.WriteID, content.Claim, content.Pending = 0, "", nil, nil
	return &content
}

// CheckContent rejects the result of [Record.Content] if it has been damaged while it was stored.
func (r *Record) CheckContent(stack Stack) error {
	whole := *r
	whole.Format, whole.WriteID = Format, r.Edition
	return whole.check(stack, r.KeyIn(stack))
}
