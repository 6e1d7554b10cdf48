package stackops

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/records"
)

func TestOnlyAWholeListOfAMovesChangesShowsThatItLeftAnObject(t *testing.T) {
	queue := func(name string) *records.Record {
		urn := resource.URN("urn:pulumi:dev::shop::aws:sqs/queue:Queue::" + name)
		state := &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), Custom: true, ID: resource.ID(name)}}
		return &records.Record{Kind: records.KindResource, URN: urn, States: []*records.State{state}}
	}
	wanted, other := queue("wanted"), queue("other")
	mayHave := func(result runlog.Result, moved ...*records.Record) bool {
		move := &runlog.Entry{Result: result}
		for _, record := range moved {
			move.Changes = append(move.Changes, runlog.Change{Operation: runlog.Delete, Kind: records.KindResource, Name: string(record.URN)})
		}
		return mayHaveMoved(move, moved, recorded.NewIndex([]*records.Record{wanted}))
	}
	assert.True(t, mayHave(runlog.Succeeded, other, wanted))
	assert.False(t, mayHave(runlog.Succeeded, other))
	assert.True(t, mayHave(runlog.Succeeded), "an entry that lists no changes")
	assert.True(t, mayHave(runlog.Failed, other), "a move that has failed")
	assert.True(t, mayHave("", other), "a move that has not ended")
}
