package intercept

import (
	"context"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file gives a new object a stable name, and picks the order in which an object with such a name is replaced. Either it is
// deleted first and its replacement has the same name, or the replacement has a successor name and the order is stock Pulumi's.

// checkWithName calls Check, and proposes a stable name where the provider would make up a random one. It fills in the plan's naming.
// The provider writes the name into the inputs, and so knows it for its own if stock Pulumi runs the stack again.
func (u *Update) checkWithName(ctx context.Context, plan *marking.Plan, request *rpc.CheckRequest, next checkCall) (*rpc.CheckResponse, error) {
	urn := resource.URN(request.Urn)
	// The engine checks a replacement a second time, with no old inputs. Only that Check follows the Diff which picked the order.
	if len(request.Olds.GetFields()) > 0 {
		u.Table.Change(urn, func(row *steps.Row) { row.DeletesFirst, row.DeletesFirstForName = false, false })
	}
	asked := marking.NameRequest{URN: urn, Olds: request.Olds, News: request.News, AllowsRandom: u.Settings.AllowRandomAutonames}
	if asked.HasPattern = request.Autonaming != nil; asked.HasPattern {
		asked.RandomPattern = autoname.RandomPattern(u.Command.Config[autoname.ConfigKey].String, urn.Type())
	}
	naming, rule, err := marking.ChooseNaming(*plan, asked)
	if plan.Naming = naming; err != nil {
		return nil, err
	}
	var proposals []string
	if rule != nil {
		proposals, naming.Reused = marking.Propose(urn, *rule, u.predecessorOf(urn, plan.Described), func(hash string) string {
			return u.recordedNameWith(hash, urn.Type(), plan.Described.Name.Path)
		})
	}
	response, accepted, err := checkProposing(ctx, request, proposals, next)
	plan.Naming = naming.AfterCheck(urn, plan.Described.Name.Path, request.News, response.GetInputs(), accepted)
	return response, err
}

// checkProposing returns the first proposal that the provider accepts, or else its answer to none.
func checkProposing(ctx context.Context, request *rpc.CheckRequest, proposals []string, next checkCall) (_ *rpc.CheckResponse, accepted string, _ error) {
	for _, name := range proposals {
		proposing := proto.CloneOf(request)
		proposing.Autonaming = &rpc.CheckRequest_AutonamingOptions{ProposedName: name, Mode: rpc.CheckRequest_AutonamingOptions_PROPOSE}
		if response, err := next(ctx, proposing); err == nil && len(response.Failures) == 0 {
			return response, name, nil
		}
	}
	response, err := next(ctx, request)
	return response, "", err
}

func (u *Update) predecessorOf(urn resource.URN, described markers.Type) marking.Predecessor {
	old, name := u.Start.Current(urn), u.StableName(urn)
	switch {
	case old == nil || name == "":
		return marking.Predecessor{}
	case !old.PendingReplacement && u.Table.ObjectOf(old).FreesItsName():
		return marking.Predecessor{Name: name, IsGone: true}
	}
	goesFirst := old.PendingReplacement || u.Table.Row(urn).DeletesFirst
	return marking.Predecessor{Name: name, PassesNameOn: goesFirst && u.mayPassNameOn(old, described)}
}

// recordedNameWith returns the name of an object of that type which has a hash in its name and still exists, or "".
func (u *Update) recordedNameWith(hash string, resourceType tokens.Type, path string) string {
	for _, state := range u.Start.Objects[resourceType] {
		if name := recorded.Text(state.Inputs, path); strings.Contains(name, hash) && !u.Table.ObjectOf(state).FreesItsName() {
			return name
		}
	}
	return ""
}

// mayPassNameOn reports whether an object's replacement is to have the same name. The answer depends only on the records and the
// settings, so the run that follows a killed one comes to the same.
func (u *Update) mayPassNameOn(old *records.State, described markers.Type) bool {
	return u.Settings.ReplaceOrder.KeepsName(u.Start.HasDependents(old.URN)) && !u.Stack.Keys.IsRetained(old, func() string { return described.Native })
}

// chooseOrder has the engine delete an object before it creates a replacement of the same name, since many creates accept an
// existing name and would return the old object. It does so in every Diff, since replaceOnChanges can make a replacement of any.
func (u *Update) chooseOrder(urn resource.URN, diff *rpc.DiffResponse) {
	old := u.Start.Current(urn)
	if old == nil || u.Table.ObjectOf(old).FreesItsName() || u.StableName(urn) == "" {
		return
	}
	var onlyForName bool
	switch row := u.Table.Row(urn); {
	case !row.HasPlan && diffs.Replaces(diff):
		// It depends on a resource that is deleted first, and so the engine deletes it ahead of that.
	case row.HasPlan && row.Plan.Naming.Kept && row.Plan.Naming.Covered && u.mayPassNameOn(old, row.Plan.Described):
		onlyForName, diff.DeleteBeforeReplace = !diff.DeleteBeforeReplace, true
	default:
		return
	}
	u.Table.Change(urn, func(row *steps.Row) { row.DeletesFirst, row.DeletesFirstForName = true, onlyForName })
}
