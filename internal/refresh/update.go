package refresh

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/drift"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
)

// This file carries out the repairs that diff.go has had the engine plan, and keeps an update that the program has not asked for from
// removing additions.

// AsRecorded returns the recorded outputs, as the answer that the engine is to get to an Update that the program has
// not asked for. Such a repair brings the object back to its record, so the record stays as it is. The provider's own
// answer would put the additions in the record, and the next run would then remove them from the object.
func (r *Refresher) AsRecorded(repair steps.Repair) (*rpc.UpdateResponse, error) {
	// The outputs are taken from the state. Those in the Update's request may have lost their secret marks, since the
	// engine unwraps secrets for a provider that does not accept them.
	outputs, err := r.update.Stack.Keys.ForEngine(repair.State.Outputs)
	return &rpc.UpdateResponse{Properties: outputs, RefreshBeforeUpdate: repair.State.RefreshBeforeUpdate}, err
}

// PrepareRepair changes an Update's request in place, so that the old outputs and inputs have the live values of the
// properties that are to be put back. If the program itself asks for no change, the request also asks for the
// additions, and for the live values of what ignoreChanges names. Many providers write the whole object, and would
// otherwise undo those.
//
// If the refresh's read is more than a few seconds old, as after a prompt, the object is read again through the
// engine's own provider process. If that fails, the earlier read is used.
func (r *Refresher) PrepareRepair(ctx context.Context, p *provider.Instance, request *rpc.UpdateRequest, repair steps.Repair) error {
	u, urn, read := r.update, resource.URN(request.Urn), r.readOnce(p, repair.State)
	if !provider.IsFresh(read.ReadAt) {
		if again := r.read(ctx, p.Client, repair.State); again.err == nil {
			read = again
			u.Table.ChangeObject(recorded.KeyOf(repair.State), func(object *steps.Object) { object.LastRead = &again.Observation })
		}
	}
	if !repair.IsOnlyReason {
		u.Table.Change(urn, func(row *steps.Row) { row.Drift.ShownLive = repair.Changed })
	}
	if read.Drifted == nil {
		return nil
	}
	added := additionsToKeep(urn, request, read.Drifted)
	request.Olds, request.OldInputs = withLiveValues(urn, request.Olds, request.OldInputs, read.Drifted, repair.Changed)
	if !repair.IsOnlyReason {
		return nil
	}
	return askToKeep(request, read.Drifted, added)
}

// WithAdditions returns a copy of the request of an update that only writes markers. Like the request of a repair, the copy
// also asks for the additions that the live object has, and for the live values of what ignoreChanges names. It returns nil if the
// object is as the request describes it. It needs no refresh to be turned on.
func (r *Refresher) WithAdditions(request *rpc.UpdateRequest, live *rpc.ReadResponse) (*rpc.UpdateRequest, error) {
	urn := resource.URN(request.Urn)
	split := drift.Compare(request.Olds, live.Properties, request.OldInputs, true)
	differing := split.Differing()
	if len(differing) == 0 {
		return nil, nil
	}
	r.update.Table.Change(urn, func(row *steps.Row) { row.Drift.ShownLive = slices.Concat(row.Drift.ShownLive, differing) })
	request, live = proto.CloneOf(request), proto.CloneOf(live)
	added := additionsToKeep(urn, request, live)
	// In a list that has also lost members, the new ones may have taken their place. The list must not get both.
	for _, name := range split.LostAndGained {
		delete(added.Fields, name)
	}
	// The cloud may refuse the update unless it comes with the present value of an output, such as the fingerprint of the labels.
	onlyOutputs := slices.DeleteFunc(split.Changed, func(name string) bool { return isInput(name, request, live) || strings.HasPrefix(name, "__") })
	request.Olds, _ = withLiveValues(urn, request.Olds, request.OldInputs, live, onlyOutputs)
	// The Terraform bridge's description of the recorded outputs would not fit the changed ones.
	delete(request.Olds.Fields, props.RawStateKey)
	return request, askToKeep(request, live, added)
}

// askToKeep changes a request in place, so that the additions and the live values of what ignoreChanges names are among both
// its old values and its new ones.
func askToKeep(request *rpc.UpdateRequest, live *rpc.ReadResponse, added *structpb.Struct) error {
	request.Olds = withAdditions(request.Olds, added, nil)
	// What is only an output, such as tagsAll, is not asked for. Tags are added by their keys, so that none is sent twice.
	tags := markers.Placement{}.Holders(request.News)
	maps.DeleteFunc(added.Fields, func(name string, _ *structpb.Value) bool {
		return !isInput(name, request, live) || slices.Contains(tags, name)
	})
	request.OldInputs, request.News = withAdditions(request.OldInputs, added, request.Olds), withAdditions(request.News, added, request.Olds)
	for _, name := range tags {
		markers.KeepOthers(request.OldInputs, live.Properties, name)
		markers.KeepOthers(request.News, live.Properties, name)
	}
	// An ignored value that the live object lacks stays as it is, since the provider may never read it back, as with a password.
	liveOutputs, liveInputs := overlaid(request.Olds, live.Properties), overlaid(request.News, live.Properties)
	maps.DeleteFunc(liveInputs.Fields, func(name string, _ *structpb.Value) bool { return !isInput(name, request, live) })
	return errors.Join(diffs.KeepIgnored(request.Olds, liveOutputs, request.IgnoreChanges), diffs.KeepIgnored(request.News, liveInputs, request.IgnoreChanges))
}

// KeepSecrets marks as secret, in place, each value in an Update's outputs that has one of the stack's secrets in it.
// It looks only at the properties whose live values the provider has been shown in the request, since it
// may return those and the engine would store them unencrypted. One resource can read back a secret that another wrote,
// as a bucket does its policy, and its provider does not know that to be a secret.
func (r *Refresher) KeepSecrets(ctx context.Context, urn resource.URN, outputs *structpb.Struct) {
	for _, name := range r.update.Table.Row(urn).Drift.ShownLive {
		if value := outputs.GetFields()[name]; value != nil {
			r.update.Report.Secrets.MakeSecret(ctx, &structpb.Struct{Fields: map[string]*structpb.Value{name: value}}, nil)
		}
	}
}

// CreateFailed is called after a Create that has failed and made nothing. If it was the refresh that asked for the
// create, it warns, and tells the user how to go on without the object.
func (r *Refresher) CreateFailed(urn resource.URN) {
	if u := r.update; slices.Contains(u.Table.Recreated(), urn) {
		u.Report.Warn("%s reads as gone, and could not be created again. Its record is kept. To go on without it, as stock Pulumi would, run: %s",
			urn, u.Advice().Command("up --refresh=false"))
	}
}
