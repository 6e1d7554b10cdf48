package intercept

import (
	"maps"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
)

// This file looks at what has become of the markers that a create or an update has sent.

// checkMarkersKept looks at the outputs of a create or an update. If the cloud has dropped the markers, the object is record-owned from
// now on, so that it can still be deleted. If the cloud has altered them, it warns, since that would otherwise come to light only when
// the delete is refused. The marker that names the store is optional, and is not compared.
func (u *Update) checkMarkersKept(plan marking.Plan, urn resource.URN, outputs *structpb.Struct) {
	if !plan.Marked {
		return
	}
	if _, live := plan.Family.Find(outputs); len(live) == 0 {
		u.Log.Debug("an object has come back without its markers, and is record-owned from now on", "urn", urn)
		u.Table.Change(urn, func(row *steps.Row) { row.Marking.Ownership = owners.MarkersNotKept() })
	} else if !maps.Equal(live.WithStore(""), plan.Tags.WithStore("")) {
		u.Report.Warn("the cloud did not keep the markers of %s, so its delete will be refused. To have objects of its type deleted without a check of their owner, set: %s",
			urn, u.Advice().RecordOwnedSetting(urn.Type()))
	}
}

// explainDeniedTagging reports a refusal, with the ways out, if a call has failed because the credentials lack the right to write tags.
// It does so only if the markers are the object's only tags, since the call would otherwise fail under stock Pulumi too. The caller
// still returns the provider's own error, which may have the state of an object that was created.
func (p *Provider) explainDeniedTagging(u *Update, plan marking.Plan, urn resource.URN, inputs *structpb.Struct, err error) {
	right := provider.DeniedTagging(err)
	if !plan.Marked || right == "" || plan.Family.HasOtherTags(plan.Placement, inputs, p.Instance.Config()) {
		return
	}
	inConfig := strings.Join(lists.AppendNew(marking.RecordOwnedIn(u.Command.Config), string(urn.Type())), ",")
	_ = p.toEngine(refusal.New(refusal.MarkerRefused, "the cloud does not allow this deployer to write an object's markers").
		About(string(urn), "denied", right, "to leave unmarked", u.Advice().Command("config set", marking.RecordOwnedKey, refusal.Command(inConfig))).
		WithFix("Give the deployer that right. Or leave objects of this type unmarked, so that they are deleted without a check of their owner: "+
			"in the stack's configuration, as shown, or with %s", u.Advice().RecordOwnedSetting(urn.Type())))
}
