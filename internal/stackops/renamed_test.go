package stackops

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/records"
)

func TestAnEarlierStateAcceptsOnlyTheURNsThatItsOwnObjectHasHadSince(t *testing.T) {
	urn := func(stack, name string) resource.URN {
		return resource.URN("urn:pulumi:" + stack + "::shop::aws:sqs/queue:Queue::" + name)
	}
	queue := func(urn resource.URN, id, account string) *records.State {
		return &records.State{ResourceV3: apitype.ResourceV3{
			URN: urn, Type: urn.Type(), Custom: true, ID: resource.ID(id), Outputs: map[string]any{"arn": "arn:aws:sqs:us-east-1:" + account + ":" + id},
		}}
	}
	orders, mail, renamed, older := urn("dev", "orders"), urn("dev", "mail"), urn("dev", "renamed"), urn("dev", "older")
	earlier := journal.ByURN(&records.Snapshot{Resources: []*records.State{queue(orders, "orders", "1"), queue(mail, "mail", "1")}})
	read := queue(renamed, "orders", "1")
	read.External = true
	for name, test := range map[string]struct {
		later    []*records.State
		formerly []resource.URN
		want     []resource.URN
	}{
		"it was renamed":                     {later: []*records.State{queue(renamed, "orders", "1")}, want: []resource.URN{renamed}},
		"it was renamed twice":               {[]*records.State{queue(renamed, "orders", "1")}, []resource.URN{older}, []resource.URN{older, renamed}},
		"it was renamed and replaced":        {later: []*records.State{queue(renamed, "new", "1"), queue(renamed, "orders", "1")}, want: []resource.URN{renamed}},
		"it has kept its URN":                {later: []*records.State{queue(orders, "orders", "1")}},
		"the state has that resource too":    {later: []*records.State{queue(mail, "orders", "1")}},
		"another account has that ID":        {later: []*records.State{queue(renamed, "orders", "2")}},
		"a resource has only read it":        {later: []*records.State{read}},
		"it was copied with a foreign stack": {later: []*records.State{queue(urn("prod", "orders"), "orders", "1")}},
	} {
		record := &records.Record{URN: test.later[0].URN, States: test.later, Ownership: &records.Ownership{By: records.ByMarker, Formerly: test.formerly}}
		others := otherURNsOf(owners.Rules{Stack: records.Stack{Project: "shop", Name: "dev"}}, earlier, []*records.Record{record})
		assert.Equal(t, test.want, others[orders], name)
		assert.Empty(t, others[mail], name)
	}
}
