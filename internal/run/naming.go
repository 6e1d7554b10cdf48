package run

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// The reasons for which a name of a covered type is outside C1. docs/names.md lists them.
const (
	whyKeptName      = "the object keeps the name that it had"
	whyRandomPattern = "its pattern has a random part"
	whyNameNotTaken  = "the provider did not take the proposed name"
)

// naming is how a resource came by its name.
type naming struct {
	records.Autoname
	// covered is set if the type takes stable names, and kept if the name is that of the resource's object.
	covered, kept bool
	// reused is set for a replacement that has its predecessor's name.
	reused bool
	// generated lists the inputs that Check has filled with a name.
	generated []string
}

// predictable reports whether another run, or another stack, could have come to the same name.
func (n naming) predictable() bool {
	return len(n.generated) == 0 || n.By != records.NamedByProvider && n.Uncovered != whyRandomPattern
}

// checkNamed calls Check, and proposes a stable name where the provider would make up a random one.
// The provider writes it, and so knows it for its own when stock Pulumi runs the stack again.
func (p *Provider) checkNamed(ctx context.Context, u *Update, c *checked, request *rpc.CheckRequest,
	next next[rpc.CheckRequest, rpc.CheckResponse],
) (*rpc.CheckResponse, error) {
	urn, path, n := resource.URN(request.Urn), c.described.Name.Path, &c.naming
	subject := c.described
	if !c.marked {
		subject.WhyNot = "unmarked"
	}
	rule, uncovered := autoname.Cover(c.family, subject, c.kind().Listed() || c.kind().ReadByName() || subject.Name.IsID)
	n.By, n.Uncovered, n.covered = records.NamedByProvider, uncovered, uncovered == ""
	if len(request.Olds.GetFields()) > 0 {
		u.table.change(urn, func(r *row) { r.deletesFirst, r.deletesFirstForName = false, false })
	}

	var proposals []string
	switch {
	case path == "":
	case !props.IsAbsent(props.At(request.News, path)):
		n.By = records.NamedByProgram
	case !props.IsAbsent(props.At(request.Olds, path)):
		n.keep(urn, props.Text(request.Olds, path))
	case request.Autonaming != nil:
		n.By = records.NamedByPattern
		if pattern := autoname.RandomPattern(u.request.Program.Config[autoname.ConfigKey].String, urn.Type()); pattern != "" {
			if n.covered && !p.session.settings.AllowRandomAutonames {
				return nil, p.refuse(randomPattern(urn, pattern))
			}
			n.Uncovered = whyRandomPattern
		}
	case n.covered:
		proposals, n.reused = u.proposeNames(urn, c.described, rule)
		n.Uncovered = whyNameNotTaken
	}

	response, taken, err := checkProposing(ctx, request, proposals, next)
	name := props.Text(response.GetInputs(), path)
	// A provider may change the case, and add a suffix. An old one ignores the proposal.
	if taken != "" && strings.Contains(strings.ToLower(name), strings.ToLower(taken)) {
		n.By, n.Uncovered = records.NamedByPlunge, ""
	} else {
		n.reused = false
	}
	n.Name, n.C1, n.generated = name, n.Uncovered == "", generatedNames(urn, path, request.News, response.GetInputs())
	if path == "" && len(n.generated) == 0 {
		n.By = records.NamedByNone
	}
	return response, err
}

// keep describes a name that an object has already.
func (n *naming) keep(urn resource.URN, name string) {
	n.By, n.kept = records.NamedByPlunge, true
	if !strings.Contains(name, autoname.Hash(urn)) {
		n.By, n.Uncovered = records.NamedByProvider, cmp.Or(n.Uncovered, whyKeptName)
	}
}

func randomPattern(urn resource.URN, pattern string) *refusal.Error {
	return refusal.New(refusal.RandomAutonamePattern, "a pattern in %s has a random part, so a create that is run twice would make two objects", autoname.ConfigKey).
		About(string(urn), "pattern", pattern).
		WithFix("Take the random part out, or the whole pattern: plunge's names differ between stacks. To keep it, set: PLUNGE_ALLOW_RANDOM_AUTONAMES=true")
}

// checkProposing returns the first proposal that the provider accepts, or else its answer to none.
func checkProposing(ctx context.Context, request *rpc.CheckRequest, proposals []string,
	next next[rpc.CheckRequest, rpc.CheckResponse],
) (_ *rpc.CheckResponse, taken string, _ error) {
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

// fifoSuffix is added by the provider, also to a name that has it.
const fifoSuffix = ".fifo"

// proposeNames returns the spellings of a new object's stable name. It is its predecessor's if that is gone, or is
// deleted first and passes its name on. Otherwise it is one that no recorded object has.
func (u *Update) proposeNames(urn resource.URN, described markers.Type, rule autoname.Rule) (names []string, reused bool) {
	hash, path := autoname.Hash(urn), described.Name.Path
	if old, name := u.holds.current(urn), u.stableName(urn); old != nil && name != "" {
		same := []string{strings.TrimSuffix(name, fifoSuffix)}
		switch {
		case u.freesItsName(old) && !old.PendingReplacement:
			// Whatever refers to the object by its name is then right again.
			return same, false
		case (old.PendingReplacement || u.table.row(urn).deletesFirst) && u.passesNameOn(old, described.Native):
			return same, true
		}
		hash = autoname.Successor(urn, name)
	}
	for {
		i := slices.IndexFunc(u.holds.objects[urn.Type()], func(state *records.State) bool {
			return strings.Contains(storedText(state.Inputs, path), hash) && !u.freesItsName(state)
		})
		if i < 0 {
			break
		}
		hash = autoname.Successor(urn, storedText(u.holds.objects[urn.Type()][i].Inputs, path)+hash)
	}
	for _, spelling := range rule.Spellings() {
		names = append(names, spelling.Name(urn, hash))
	}
	return names, false
}

// stableName is the name of a resource's object, if plunge gave it.
func (u *Update) stableName(urn resource.URN) string {
	c := u.table.row(urn).checked
	// The record of an adopted stack has yet to say so.
	if c.naming.kept && c.naming.By == records.NamedByPlunge {
		return c.naming.Name
	}
	if named := u.holds.ownership(urn).Autoname; named != nil && named.By == records.NamedByPlunge && (!c.naming.kept || c.naming.Name == named.Name) {
		return named.Name
	}
	return ""
}

// generatedNames lists the inputs that Check has filled with a name. Where no schema has the path,
// that is any new one that begins with the resource's name.
func generatedNames(urn resource.URN, path string, before, after *structpb.Struct) (paths []string) {
	if path != "" {
		if props.IsAbsent(props.At(before, path)) && props.Text(after, path) != "" {
			paths = []string{path}
		}
		return paths
	}
	for name := range after.GetFields() {
		if props.IsAbsent(props.At(before, name)) && strings.HasPrefix(strings.ToLower(props.Text(after, name)), strings.ToLower(urn.Name())) {
			paths = append(paths, name)
		}
	}
	return paths
}
