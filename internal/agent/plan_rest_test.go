package agent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/internal/protocol"
)

func TestStepsLeft(t *testing.T) {
	t.Parallel()
	type progress = protocol.ResourceProgress
	const createFirst, deleteFirst = "create-replacement replace delete-replaced", "delete-replaced replace create-replacement"
	made, old, oldLeft := progress{Exists: true, IsNew: true}, progress{Exists: true}, progress{Exists: true, IsNew: true, PendingDeletes: 1}
	for _, c := range []struct {
		planned string
		now     progress
		left    string
	}{
		{"create", made, "same"},
		{"create", progress{Exists: true, IsNew: true, FailedToInitialize: true}, "update"},
		{"update", old, "update"},
		{"delete", progress{}, ""},
		{"delete", old, "delete"},
		{"discard", progress{}, ""},
		{"delete-replaced delete", old, "delete"},
		{"same delete-replaced", old, "same"},
		{createFirst, old, createFirst},
		{createFirst, oldLeft, "same delete-replaced"},
		{createFirst, made, "same"},
		{deleteFirst, old, deleteFirst},
		{deleteFirst, progress{Exists: true, AwaitsReplacement: true}, "replace create-replacement"},
		{deleteFirst, made, "same"},
		{"import", made, "same"},
		{"import update", made, "update"},
		{"import-replacement replace delete-replaced", oldLeft, "same delete-replaced"},
		{"read", made, "read"},
		{"read-replacement replace delete-replaced", oldLeft, "read delete-replaced"},
		// An old object whose delete was not approved stays forbidden.
		{"create", oldLeft, "same"},
	} {
		var planned []apitype.OpType
		for step := range strings.FieldsSeq(c.planned) {
			planned = append(planned, apitype.OpType(step))
		}
		assert.Equal(t, "["+c.left+"]", fmt.Sprint(stepsLeft(planned, c.now)), "%s, with %+v", c.planned, c.now)
	}
}
