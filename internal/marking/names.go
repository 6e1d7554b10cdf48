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

// The reasons for which a name may differ between two creates of one resource. They are stored in records, and shown to users.
const (
	whyKeptName      = "the object keeps the name that it had"
	whyRandomPattern = "its pattern has a random part"
	whyNameNotTaken  = "the provider did not take the proposed name"
)

// Naming is how a resource came by its name. [ChooseNaming] begins it, and [Naming.AfterCheck] completes it.
type Naming struct {
	// Autoname is the part that goes into the resource's record. Its PreventsDuplicate is the guarantee that a create which is run twice
	// makes only one object, and its Uncovered says why that does not hold.
	records.Autoname
	// Covered is set if the resource's type takes stable names, and the resource is marked. Uncovered may have a reason all
	// the same, as when the object keeps a random name.
	Covered bool
	// Kept is set if the name is the one that the resource's object has already.
	Kept bool
	// Reused is set for a replacement that takes over the name of an object which has to be deleted first.
	Reused bool
	// Generated lists the inputs that the provider's Check has filled with a name. If the create finds that the resource has
	// an object already, these inputs are given that object's values.
	Generated []string

	hasRandomPattern bool
}

// IsPredictable reports whether another run, or another stack, could have come to the same name, so that an object may have it
// already. Only a name that the provider made up, or that a pattern with a random part gave, is not predictable.
func (n Naming) IsPredictable() bool {
	return len(n.Generated) == 0 || n.By != records.NamedByProvider && !n.hasRandomPattern
}

// Keep notes that the resource has the name of an existing object. That counts as plunge's if it has the hash of the resource's
// URN in it, and otherwise as the provider's. A successor name has another hash, so only the record shows that plunge gave it.
func (n *Naming) Keep(urn resource.URN, name string) {
	n.By, n.Kept = records.NamedByPlunge, true
	if !strings.Contains(name, autoname.Hash(urn)) {
		n.By, n.Uncovered = records.NamedByProvider, cmp.Or(n.Uncovered, whyKeptName)
	}
}

// NameRequest is what the engine's Check request and the user's settings say about a resource's name.
type NameRequest struct {
	URN        resource.URN
	Olds, News *structpb.Struct
	// HasPattern is set if the stack's pulumi:autonaming has a pattern or a mode for the resource. RandomPattern is that
	// pattern if it has a random part, and is otherwise empty.
	HasPattern    bool
	RandomPattern string
	// AllowsRandom is PLUNGE_ALLOW_RANDOM_AUTONAMES.
	AllowsRandom bool
}

// ChooseNaming says who names a resource. A name that the program sets comes first, then the name that the object has, then the
// stack's pulumi:autonaming, and last a stable name. Only for the last does it return a rule, which is for [Propose]. It refuses a
// pattern with a random part for a new object that could have had a stable name, unless the user allows that.
func ChooseNaming(plan Plan, request NameRequest) (naming Naming, propose *autoname.Rule, _ error) {
	described, kind, path := plan.Described, plan.Kind(), plan.Described.Name.Path
	if !plan.Marked {
		described.WhyNot = "unmarked"
	}
	rule, uncovered := autoname.RuleFor(plan.Family, described, kind.IsListable() || kind.IsReadableByName() || described.Name.IsID)
	naming.By, naming.Uncovered, naming.Covered = records.NamedByProvider, uncovered, uncovered == ""
	switch {
	case path == "":
		// No input is known to be the type's name.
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
		// The name counts as the provider's until AfterCheck sees that the proposal was taken.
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
	// A provider that takes the proposal may change its case, or add a suffix. An old provider ignores it without an error.
	if accepted != "" && strings.Contains(strings.ToLower(name), strings.ToLower(accepted)) {
		n.By, n.Uncovered = records.NamedByPlunge, ""
	} else {
		n.Reused = false
	}
	n.Name, n.PreventsDuplicate, n.Generated = name, n.Uncovered == "", GeneratedNames(urn, path, before, after)
	if path == "" && len(n.Generated) == 0 {
		n.By = records.NamedByNone
	}
	return n
}

// GeneratedNames lists the inputs that Check has filled with a name. If the path of the name is not known, those are
// the top-level inputs that Check has added and whose values begin with the resource's name, as Pulumi's random names do.
func GeneratedNames(urn resource.URN, path string, before, after *structpb.Struct) (paths []string) {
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

// StableName returns the name of a resource's present object if plunge gave it, and otherwise "". ownership is from the
// resource's record.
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

// Predecessor is the object that a new one replaces, if that has a stable name. The zero value means that there is no such object.
type Predecessor struct {
	Name string
	// IsGone is set if it no longer exists, though its record does.
	IsGone bool
	// PassesNameOn is set if it is deleted first, so that its replacement can have the same name.
	PassesNameOn bool
}

// fifoSuffix ends the name of an AWS FIFO queue or topic. The provider adds it to a proposed name, even to one that has it already.
const fifoSuffix = ".fifo"

// Propose returns the spellings of a new object's stable name, to be offered to the provider in turn until it accepts one.
//
// If the predecessor is gone or is deleted first, the new object gets its name, so that whatever refers to it by name is right
// again. reused is set only if it is deleted first. If the two have to exist at once, the new one gets a successor: a name whose hash
// also depends on the old name. Propose moves on to further successors for as long as a recorded object has the hash.
//
// takenBy returns the name of a recorded object of the type that still exists and has the given hash in its name, or "".
func Propose(urn resource.URN, rule autoname.Rule, old Predecessor, takenBy func(hash string) string) (names []string, reused bool) {
	hash := rule.Hash(urn)
	if old.Name != "" {
		if old.IsGone || old.PassesNameOn {
			return []string{strings.TrimSuffix(old.Name, fifoSuffix)}, !old.IsGone
		}
		hash = autoname.SuccessorHash(urn, old.Name)
	}
	for taken := takenBy(hash); taken != ""; taken = takenBy(hash) {
		hash = autoname.SuccessorHash(urn, taken+hash)
	}
	for _, spelling := range rule.Spellings() {
		names = append(names, spelling.Name(urn, hash))
	}
	return names, false
}
