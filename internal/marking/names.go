package marking

import (
	"cmp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// The reasons for which a name may differ between two creates of one resource. docs/names.md lists them.
const (
	whyKeptName      = "the object keeps the name that it had"
	whyRandomPattern = "its pattern has a random part"
	whyNameNotTaken  = "the provider did not take the proposed name"
)

// Naming is how a resource came by its name.
type Naming struct {
	records.Autoname
	// Covered is set if the resource's type takes stable names.
	Covered bool
	// Kept is set if the name is the one that the resource's object has already.
	Kept bool
	// Reused is set for a replacement that takes over its predecessor's name.
	Reused bool
	// Generated lists the inputs that the provider's Check has filled with a name.
	Generated []string

	hasRandomPattern bool
}

// IsPredictable reports whether another run, or another stack, could have come to the same name.
func (n Naming) IsPredictable() bool {
	return len(n.Generated) == 0 || n.By != records.NamedByProvider && !n.hasRandomPattern
}

// Keep notes that the resource has the name of an existing object.
func (n *Naming) Keep(urn resource.URN, name string) {
	n.By, n.Kept = records.NamedByPlunge, true
	if !strings.Contains(name, autoname.Hash(urn)) {
		n.By, n.Uncovered = records.NamedByProvider, cmp.Or(n.Uncovered, whyKeptName)
	}
}

// NameRequest is what the engine's Check says about a resource's name.
type NameRequest struct {
	URN        resource.URN
	Olds, News *structpb.Struct
	// HasPattern is set if the stack's autonaming configuration covers the resource. RandomPattern is its pattern, if that has a random part.
	HasPattern    bool
	RandomPattern string
	AllowsRandom  bool
}

// ChooseNaming says who names a resource. If that is plunge, it returns the rule for the names to propose to the provider.
func ChooseNaming(plan Plan, request NameRequest) (naming Naming, propose *autoname.Rule, _ error) {
	described, kind, path := plan.Described, plan.Kind(), plan.Described.Name.Path
	if !plan.Marked {
		described.WhyNot = "unmarked"
	}
	rule, uncovered := autoname.Cover(plan.Family, described, kind.Listed() || kind.ReadByName() || described.Name.IsID)
	naming.By, naming.Uncovered, naming.Covered = records.NamedByProvider, uncovered, uncovered == ""
	switch {
	case path == "":
	case !props.IsAbsent(props.At(request.News, path)):
		naming.By = records.NamedByProgram
	case !props.IsAbsent(props.At(request.Olds, path)):
		naming.Keep(request.URN, props.Text(request.Olds, path))
	case request.HasPattern:
		if naming.By = records.NamedByPattern; request.RandomPattern == "" {
			break
		}
		if naming.Covered && !request.AllowsRandom {
			return naming, nil, refuseRandomPattern(request.URN, request.RandomPattern)
		}
		naming.Uncovered, naming.hasRandomPattern = whyRandomPattern, true
	case naming.Covered:
		naming.Uncovered, propose = whyNameNotTaken, &rule
	}
	return naming, propose, nil
}

func refuseRandomPattern(urn resource.URN, pattern string) *refusal.Error {
	return refusal.New(refusal.RandomAutonamePattern, "a pattern in %s has a random part, so a create that is run twice would make two objects", autoname.ConfigKey).
		About(string(urn), "pattern", pattern).
		WithFix("Take the random part out, or the whole pattern: plunge's names differ between stacks. To keep it, set: PLUNGE_ALLOW_RANDOM_AUTONAMES=true")
}

// AfterCheck completes a naming with the provider's answer. before and after are the inputs on either side of Check, path is that
// of the name in them, and accepted is the proposal that the provider did not reject, if any.
func (n Naming) AfterCheck(urn resource.URN, path string, before, after *structpb.Struct, accepted string) Naming {
	name := props.Text(after, path)
	// A provider may change the case, and add a suffix. An old one ignores the proposal.
	if accepted != "" && strings.Contains(strings.ToLower(name), strings.ToLower(accepted)) {
		n.By, n.Uncovered = records.NamedByPlunge, ""
	} else {
		n.Reused = false
	}
	n.Name, n.C1, n.Generated = name, n.Uncovered == "", generatedNames(urn, path, before, after)
	if path == "" && len(n.Generated) == 0 {
		n.By = records.NamedByNone
	}
	return n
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

// StableName returns the name of a resource's present object if plunge gave it, and otherwise "". ownership is that in its record.
func (n Naming) StableName(ownership records.Ownership) string {
	// The record of an adopted stack does not yet say who named the object.
	if n.Kept && n.By == records.NamedByPlunge {
		return n.Name
	}
	if named := ownership.Autoname; named != nil && named.By == records.NamedByPlunge && (!n.Kept || n.Name == named.Name) {
		return named.Name
	}
	return ""
}

// Predecessor is the object with a stable name that a new one replaces. The zero value is none.
type Predecessor struct {
	Name string
	// IsGone is set if it no longer exists, though its record does.
	IsGone bool
	// PassesNameOn is set if it is deleted first, so that its replacement can have the same name.
	PassesNameOn bool
}

// fifoSuffix is added by the provider, also to a name that has it.
const fifoSuffix = ".fifo"

// Propose returns the spellings of a new object's stable name, for the provider to choose from. That is its predecessor's name
// if that is free, so that whatever refers to the object by name is right again. Otherwise it is one that no recorded object has.
// takenBy returns the name of a recorded object of the type that has a hash in it, or "".
func Propose(urn resource.URN, rule autoname.Rule, old Predecessor, takenBy func(hash string) string) (names []string, reused bool) {
	hash := autoname.Hash(urn)
	if old.Name != "" {
		if old.IsGone || old.PassesNameOn {
			return []string{strings.TrimSuffix(old.Name, fifoSuffix)}, !old.IsGone
		}
		hash = autoname.Successor(urn, old.Name)
	}
	for taken := takenBy(hash); taken != ""; taken = takenBy(hash) {
		hash = autoname.Successor(urn, taken+hash)
	}
	for _, spelling := range rule.Spellings() {
		names = append(names, spelling.Name(urn, hash))
	}
	return names, false
}
