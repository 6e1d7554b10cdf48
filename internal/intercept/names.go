package intercept

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file gives a new object a stable name, and picks the order in which an object with such a name is replaced. Two objects cannot
// have one name. So either the old one is deleted first and passes its name on, or the order is stock Pulumi's and the new one gets a
// "successor": a stable name with another hash.

// checkWithName calls Check, and proposes a stable name where the provider would make up a random one. It fills in the plan's naming.
// The provider writes the name into the inputs, and so knows it for its own if stock Pulumi runs the stack again.
func (u *Update) checkWithName(ctx context.Context, plan *marking.Plan, request *rpc.CheckRequest, next checkCall) (*rpc.CheckResponse, error) {
	urn := resource.URN(request.Urn)
	// Diff picks the order of a replacement, and the engine then checks the resource again, with no old inputs. A Check that has old
	// inputs comes before that Diff, so any order that is noted by now is from a Diff of the resource as another's dependent, and is
	// forgotten.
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
	if rule != nil && rule.NeedsExample() {
		rule = ruleLikeProvidersName(ctx, *rule, plan.Described.Name.Path, request, next)
	}
	var proposals []string
	if rule != nil {
		proposals, naming.Reused = marking.Propose(urn, rule.In(u.Stack.Store.ID()), u.predecessorOf(urn, plan.Described), func(hash string) string {
			return u.recordedNameWith(hash, urn.Type(), plan.Described.Name.Path)
		})
	}
	response, accepted, err := checkWithProposals(ctx, request, proposals, next)
	plan.Naming = naming.AfterCheck(urn, plan.Described.Name.Path, request.News, response.GetInputs(), accepted)
	return response, err
}

// ruleLikeProvidersName completes a rule from the name that the provider makes up when none is proposed. It returns nil if the provider makes
// up none, as when the program sets a prefix for the name, or if the check fails.
func ruleLikeProvidersName(ctx context.Context, rule autoname.Rule, path string, request *rpc.CheckRequest, next checkCall) *autoname.Rule {
	response, err := next(ctx, proto.CloneOf(request))
	example := props.Text(response.GetInputs(), path)
	if err != nil || len(response.Failures) > 0 || example == "" {
		return nil
	}
	return new(rule.Like(example))
}

// checkWithProposals calls the provider's Check with each proposed name in turn. It returns the first response with no failure, and the
// name that led to it. If there is none, it returns the response to the request as it came, and no name.
func checkWithProposals(ctx context.Context, request *rpc.CheckRequest, proposals []string, next checkCall) (_ *rpc.CheckResponse, accepted string, _ error) {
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

// predecessorOf describes the object that a new object of the resource would replace. It returns the zero value if there is none, or if
// that has no stable name.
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

// recordedNameWith returns the name of a recorded object of that type that has the given hash in its name and is not known to be gone,
// or "". path is that of the name among the type's inputs.
func (u *Update) recordedNameWith(hash string, resourceType tokens.Type, path string) string {
	for _, state := range u.Start.NamedWith(resourceType, path, hash) {
		if !u.Table.ObjectOf(state).FreesItsName() {
			return recorded.Text(state.Inputs, path)
		}
	}
	return ""
}

// mayPassNameOn reports whether an object may be deleted first, so that its replacement can have the same name. By default it may if no
// other resource depends on it, and PLUNGE_REPLACE overrides that. It never may if its delete leaves it in the cloud. The answer depends
// only on the records and the settings, so the run that follows a killed one comes to the same. A name that all of the cloud's customers share
// counts as having dependents, since anyone could take it between the delete and the create.
func (u *Update) mayPassNameOn(old *records.State, described markers.Type) bool {
	return u.Settings.ReplaceOrder.KeepsName(u.Start.HasDependents(old.URN) || autoname.HasGlobalNames(described)) &&
		!u.Stack.Keys.IsRetained(old, func() string { return described.Native })
}

// chooseReplaceOrder has the engine delete an object before it creates a replacement of the same stable name, since many creates accept
// an existing name and would return the old object. It notes that order in the row, for the Check that names the replacement. It does so
// even for a diff that replaces nothing, since the engine may yet make a replacement of it, for replaceOnChanges.
func (u *Update) chooseReplaceOrder(urn resource.URN, diff *rpc.DiffResponse) {
	old := u.Start.Current(urn)
	if old == nil || u.Table.ObjectOf(old).FreesItsName() || u.StableName(urn) == "" {
		return
	}
	var onlyForName bool
	switch row := u.Table.Row(urn); {
	case !row.HasMarking && diffs.Replaces(diff):
		// The resource has not been checked, so it is being diffed as the dependent of one that is deleted first. The engine deletes it
		// ahead of that one, whatever the diff says of the order.
	case row.HasMarking && row.Marking.Naming.Kept && row.Marking.Naming.Covered && u.mayPassNameOn(old, row.Marking.Described):
		onlyForName, diff.DeleteBeforeReplace = !diff.DeleteBeforeReplace, true
	default:
		return
	}
	u.Table.Change(urn, func(row *steps.Row) { row.DeletesFirst, row.DeletesFirstForName = true, onlyForName })
}
