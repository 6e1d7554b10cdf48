package listers

import (
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// Type is a resource type. Its methods say how an object of the type can be found: in a listing, by an ID that follows
// from its inputs, in both ways or in neither.
type Type struct {
	// Package is as in [Request].
	Package string
	// Native is the Terraform type for aws, azure and gcp; the CloudFormation type for aws-native;
	// and Pulumi's token for azure-native and kubernetes.
	Native string
}

// TypeOfToken returns the type that has Pulumi's token, for a caller that has no provider to ask.
func TypeOfToken(token string) Type {
	pkg, _, _ := strings.Cut(token, ":")
	entry, _ := catalog.OfToken(token)
	return Type{Package: pkg, Native: entry.Type}
}

// Input returns a resource's string input, by Pulumi's names for its path, or "" if it is absent or unknown.
// The inputs are those that the provider's Check returned.
type Input func(path ...string) string

// rules map between one type's inputs, its IDs and its cloud's names for its objects. Each method backs the exported
// one of [Type] that has nearly the same name.
type rules interface {
	listed() bool
	readingsOf(ref string, input Input, scope Scope) Readings
	readByName() bool
	idFor(input Input, scope Scope) string
}

func (t Type) rules() rules {
	switch t.Package {
	case "aws", "aws-native":
		return formRules{catalog.Of(t.Native), awsCloud{bridged: t.Package == "aws"}}
	case "azure", "azure-native":
		return formRules{catalog.Of(t.Native), azureCloud{}}
	case "gcp":
		return formRules{catalog.Of(t.Native), gcpCloud{}}
	case "kubernetes":
		return kubernetesRulesOf(t.Native)
	}
	return noRules{}
}

// IsListable reports whether the lister covers the type. A listing with no gap then has all its marked objects, once the
// cloud's index has caught up.
func (t Type) IsListable() bool { return t.rules().listed() }

// IsListedApart reports whether listing the type takes calls of its own, besides the one search that serves most types.
// They are made only if it is in [Request.Types].
func (t Type) IsListedApart() bool {
	return t.AWSGlobalKind() != "" || t.Package == "gcp" && hasWord(gcpOwnLists, t.Native)
}

// Costly reports whether listing the type takes a call for each such object in the account, marked or not. Such a
// type is worth asking for only when nothing else can find the object.
func (t Type) Costly() bool {
	kind := t.AWSGlobalKind()
	return strings.HasPrefix(kind, "iam:") && kind != "iam:role" && kind != "iam:user"
}

// Readings are the IDs by which a provider may read a listed object, the likeliest first. They are IDs to import by. The provider's Read
// may answer with another, which is the one that a state holds.
type Readings struct {
	// IDs follow from a form that the type is known to have. There are none unless the listed name has such a form.
	IDs []string
	// Guesses follow from the listed name alone. The provider may not expect them, and only a read that shows the resource's markers
	// proves one right.
	Guesses []string
	// IsFormless is set if the first guess is sure to be the object's ID, and all that is in doubt is whether the object is of the type.
	IsFormless bool
}

// ReadingsOf returns the ways to read a listed object as one of the type. input gives the parts of an ID that the listed name lacks, such as
// a parent's ID. It may be nil.
func (t Type) ReadingsOf(object Object, input Input, scope Scope) Readings {
	if input == nil {
		input = func(...string) string { return "" }
	}
	return t.rules().readingsOf(object.Ref, input, scope)
}

// IsReadableByName reports whether the type's IDs follow from its inputs, so that [Type.IDFor] can give them.
func (t Type) IsReadableByName() bool { return t.rules().readByName() }

// IDFor returns the ID, in the sense of [Readings], of what a create with those inputs would make,
// or "" if it cannot be told beforehand.
func (t Type) IDFor(input Input, scope Scope) string { return t.rules().idFor(input, scope) }

// WhyNotFindable says what an object of the type has that would keep it from being found again, if its record were lost. It returns "" if it could.
// hasRandomName is set if the provider made up the object's name, which the next run would then not know.
func (t Type) WhyNotFindable(isMarked, hasRandomName bool) string {
	switch byName := t.IsReadableByName(); {
	case !isMarked && byName && !hasRandomName:
		return "no markers, so only --import-existing would take the object again"
	case !isMarked:
		return "no markers"
	case t.IsListable() || byName && !hasRandomName:
		return ""
	case byName:
		return "a random name, and a type that the cloud is not known to list"
	}
	return "an ID that is not known to follow from the inputs or from a listing, so plunge can only guess at it"
}

// NativeTypes returns the types that a listed object may have, each as in [Type.Native], as far as the form of its name tells.
func NativeTypes(pkg string, object Object) (types []string) {
	if pkg == "kubernetes" {
		return kubernetesTypesOf(object.Ref)
	}
	prefix, ok := map[string]string{"aws": "aws_", "aws-native": "AWS::", "azure": "azurerm_", "azure-native": "azure-native:", "gcp": "google_"}[pkg]
	if !ok {
		return nil
	}
	for entry := range catalog.All(prefix) {
		if len((Type{pkg, entry.Type}).ReadingsOf(object, nil, Scope{}).IDs) > 0 {
			types = append(types, entry.Type)
		}
	}
	return types
}

// noRules are the rules of a type whose objects can be found neither in a listing nor by name.
type noRules struct{}

func (noRules) listed() bool                             { return false }
func (noRules) readingsOf(string, Input, Scope) Readings { return Readings{} }
func (noRules) readByName() bool                         { return false }
func (noRules) idFor(Input, Scope) string                { return "" }

// Upserts reports whether a create of the type is known to take over an existing object of the same name. The cloud cannot
// then be relied on to refuse a name that someone else is using.
func (t Type) Upserts() bool {
	return t.Package == "kubernetes" || t.Package == "azure-native" || catalog.Of(t.Native).OnTakenName == catalog.TakesOver
}

// hasWord reports whether a word is in a list of words with spaces between them.
func hasWord(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
