package autoname

import (
	"slices"

	"github.com/plunge-iac/plunge/internal/catalog"
	"github.com/plunge-iac/plunge/markers"
)

// The reasons for which a type keeps its provider's naming. They are stored in records, and shown to users.
const (
	whyFamily     = "plunge reads no autoname schema for this provider"
	whyNoName     = "the provider names no input of the type"
	whyReserved   = "the type's names stay reserved after a delete"
	whyNotUnique  = "the type's names are not known to be unique"
	whyNoMarkers  = "the object carries no markers"
	whyUnfindable = "neither a lister nor its name finds the type"
)

// RuleFor decides whether a type is covered, which means that it gets stable names. It returns the rule for those names,
// or else a reason, for the user to read, why the type keeps its provider's naming.
//
// A type is covered only if its names are unique, its objects carry markers (the tags that say which resource owns an
// object), and it is findable: an object that a killed run created but did not record can be found again, by listing
// the type or by its name. family is the type's provider package, and described is what that provider says of the type.
func RuleFor(family *markers.Family, described markers.Type, findable bool) (rule Rule, whyNot string) {
	entry := catalog.Of(described.Native)
	switch {
	// Only a bridged provider's Terraform mapping and aws-native's metadata say which input the provider autonames.
	case family.Source != markers.Mapping && family.Source != markers.Metadata:
		return Rule{}, whyFamily
	case described.Name.Path == "":
		return Rule{}, whyNoName
	case entry.Name.Reserved:
		return Rule{}, whyReserved
	case !entry.Name.Unique && !entry.Name.Global && !described.Name.Identifies && (family.Source == markers.Metadata || !isInID(entry, described.Name.Path)):
		return Rule{}, whyNotUnique
	case described.WhyNot != "":
		return Rule{}, whyNoMarkers
	case !findable:
		return Rule{}, whyUnfindable
	case described.Name.Identifies:
		return Rule{maxLength: described.Name.MaxLength, others: "-_./", lower: entry.Name.Lower, isGlobal: entry.Name.Global}, ""
	}
	name := entry.Name
	return Rule{maxLength: name.MaxLength, others: name.Others, lower: name.Lower, isGlobal: name.Global, needsExample: name.Others == ""}, ""
}

// isInID reports whether an input is a part of a type's IDs, so that no two objects in one place can have the same value for it.
func isInID(entry catalog.Entry, input string) bool {
	hasInput := func(shape catalog.Shape) bool {
		return slices.ContainsFunc(shape.Parts(), func(part catalog.Part) bool { return slices.Contains(part.Choices(), input) })
	}
	// An ARN that has more than the name, such as a random suffix, does not make the name unique.
	isOnlyInputs := func(shape catalog.Shape) bool {
		return !slices.ContainsFunc(shape.Parts(), func(part catalog.Part) bool { return !catalog.IsInput(part.Name()) })
	}
	return slices.ContainsFunc(entry.Forms, func(form catalog.Form) bool {
		id := form.IDShapes()[0]
		return hasInput(id) || id == "{ARN}" && hasInput(form.Listed) && isOnlyInputs(form.Listed)
	})
}

// FailsOnTakenName reports whether a create of the type is known to fail if an object has its name already. Cloud Control promises
// that for every name that identifies its object.
func FailsOnTakenName(described markers.Type) bool {
	return described.Name.Identifies || catalog.Of(described.Native).OnTakenName == catalog.Fails
}

// HasGlobalNames reports whether all of the cloud's customers share the type's names, as they do those of buckets.
func HasGlobalNames(described markers.Type) bool { return catalog.Of(described.Native).Name.Global }
