// Package orphans finds a stack's orphans: cloud objects that have its markers, but that none of its records holds. Markers are the
// tags or labels by which plunge writes on an object which stack and resource own it. A record is the stored state of one resource.
// An orphan is left when a run dies during a create, when the store is lost, or by `state delete`.
//
// The search starts from a listing, in which the cloud gives the markers of the stack's objects, and for each a name such as an ARN.
// That name is often not the ID that a state holds, and the listing may be out of date. So [Unexplained] first leaves out what the
// records account for, and each object that remains is read through its provider, in the ways that [Candidate.Guesses] gives, before
// it is called an orphan. [Warn] does this for `up` and `preview`, with the listings that their creates needed. `plunge audit` lists
// everything, and uses the same parts for a report of its own.
//
// The package only reports, and changes no record and no object. It must not know the engine's journal, or how the engine's calls to
// providers are intercepted.
package orphans

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/catalog"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Candidate is a listed object that may be an orphan.
type Candidate struct {
	listers.Object
	// Provider is the one whose credentials listed the object. Scope is that provider's account and region, on which an ID may depend.
	Provider *provider.Instance
	Scope    listers.Scope
}

// Unexplained returns the candidates that the records in index do not account for, and that therefore have to be read.
//
// A listing has no IDs to compare with the records', so it goes by counts. A resource accounts for as many objects with its markers
// as its record has states. One that is in toCreate accounts for one more, since its create will bind such an object, that is, record
// it instead of making another. If more objects than that have a resource's markers, all of them are returned, because only a read
// tells which is the extra one. It follows that an orphan is missed if the listing lacks the recorded object with the same markers.
func Unexplained(candidates []Candidate, index recorded.Index, toCreate map[resource.URN]bool) []Candidate {
	// expected is how many objects may have each value of the URN marker.
	expected := map[string]int{}
	expect := func(urn resource.URN, objects int) {
		// Tags spell the URN out, and labels hold a digest of it. Which of the two a type has is not known here, so both are counted.
		for _, placement := range []markers.Placement{{Raw: true}, {Digests: true}} {
			if tags, err := placement.For(urn); err == nil {
				expected[tags.URN()] += objects
			}
		}
	}
	for urn, record := range index.Records {
		// After a rename or an import, an object keeps its old markers until an update rewrites them.
		for _, name := range append([]resource.URN{urn}, record.Ownership.Formerly...) {
			expect(name, len(record.States))
		}
		if record.Ownership.ImportedAs != "" {
			expected[record.Ownership.ImportedAs]++
		}
	}
	for urn := range toCreate {
		expect(urn, 1)
	}
	// markerOf returns a candidate's URN marker as expected has it: without the escapes that some clouds' tags need.
	markerOf := func(c Candidate) string {
		tags := markers.Tags(c.Markers)
		if urn := tags.Resource(); urn != "" {
			return string(urn.QualifiedType()) + "::" + urn.Name()
		}
		return tags.URN()
	}
	for _, c := range candidates {
		expected[markerOf(c)]--
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return expected[markerOf(c)] >= 0 })
}

// Guess is one way to read a candidate through its provider: as one resource type, by any of several IDs.
type Guess struct {
	// URN is one of [Candidate.URNs], and gives the type.
	URN resource.URN
	// Described says whether that type takes markers.
	Described markers.Type
	// Readings has the IDs that the object may have as that type.
	listers.Readings
}

// Read reads the candidate by each of the guess's IDs in turn, until it finds an object whose markers name the candidate's stack. It returns nil if there
// is none. The error is then that of the last read which leaves the matter open. Only IDs that the type is known to have go through connect.
func (c Candidate) Read(ctx context.Context, guess Guess, connect provider.Connect) (_ *rpc.ReadResponse, failure error) {
	isExplained := false
	for i, id := range slices.Concat(guess.IDs, guess.Guesses) {
		isKnown := i < len(guess.IDs)
		var live *rpc.ReadResponse
		var err error
		if isKnown && !catalog.Of(guess.Described.Native).CrashesIfAbsent {
			live, err = provider.ReadByID(ctx, connect, guess.URN, id)
		} else {
			live, err = c.Provider.ReadGuess(ctx, guess.URN, id)
		}
		switch {
		case err != nil && (isKnown || !isExplained):
			failure = err
		case err != nil:
		case !provider.IsGone(live) && provider.Observe(guess.URN, live).Markers.Stack() == markers.Tags(c.Markers).Stack():
			return live, nil
		default:
			isExplained = isExplained || isKnown
		}
	}
	return nil, failure
}

// Guesses yields a [Guess] for each of [Candidate.URNs]. If the provider cannot describe a type, that guess has only its URN, and comes
// with the error. connect is used only to ask the provider about its types.
//
// named is the record of the resource that the candidate's markers name, or nil if there is none. Types other than that resource's are
// left out, since an object of such a type has only had the markers copied to it, and is no orphan.
func (c Candidate) Guesses(ctx context.Context, stack records.Stack, named *records.Record, connect provider.Connect) iter.Seq2[Guess, error] {
	return func(yield func(Guess, error) bool) {
		for _, urn := range c.URNs(stack) {
			guess := Guess{URN: urn}
			var err error
			if guess.Described, err = c.Provider.DescribeType(ctx, urn.Type(), connect); err == nil {
				if isCopy(urn.Type(), named) {
					continue
				}
				kind := listers.Type{Package: markers.FamilyOf(urn.Type()).Package, Native: guess.Described.Native}
				// A name that has the form of another type's is that of an object which has only had the markers copied to it.
				if guess.Readings = kind.ReadingsOf(c.Object, nil, c.Scope); len(guess.IDs) == 0 && kind.IsListable() && !guess.IsFormless &&
					len(listers.NativeTypes(kind.Package, c.Object)) > 0 {
					guess.Guesses = nil
				}
			}
			if !yield(guess, err) {
				return
			}
		}
	}
}

// isCopy reports whether an object of that type must have had its markers copied from another object, as GKE copies a cluster's to
// its nodes. The sign is that the record which they name is of another type. Without such a record, a copy cannot be recognized.
func isCopy(resourceType tokens.Type, named *records.Record) bool {
	if named == nil {
		return false
	}
	// This is Kubernetes, where one kind has a type token for each of its API versions. So only the kinds are compared.
	if markers.FamilyOf(resourceType).Source == markers.ByToken {
		return named.URN.Type().Name() != resourceType.Name()
	}
	return named.URN.Type() != resourceType
}

// URNs returns a URN for each resource type that the candidate may have, since a provider's Read needs one. It returns none if the
// candidate's provider has no such type, as when an aws provider has listed an object that aws-native made.
//
// If the markers spell out a URN, that is the only one. On Google Cloud and Kubernetes they hold just a digest of it. There the types
// are worked out from the cloud's name for the object, and each gets a made-up URN in stack, with the name "unrecorded". For Google
// Cloud that needs the provider's catalog of types, so there are no URNs unless [provider.Instance.Catalog] has already loaded it.
func (c Candidate) URNs(stack records.Stack) (urns []resource.URN) {
	family := markers.FamilyOf(c.Provider.URN().Type())
	if urn := markers.Tags(c.Markers).Resource(); urn != "" {
		if strings.HasPrefix(string(urn.Type()), family.Package+":") {
			urns = append(urns, urn)
		}
		return urns
	}
	add := func(token tokens.Type) {
		urns = append(urns, resource.NewURN(tokens.QName(stack.Name), tokens.PackageName(stack.Project), "", token, "unrecorded"))
	}
	// A native type is Pulumi's own token for Kubernetes. For Google Cloud it is Terraform's type, whose token the catalog gives.
	natives := listers.NativeTypes(family.Package, c.Object)
	if family.Source == markers.ByToken {
		for _, native := range natives {
			add(tokens.Type(native))
		}
	} else if types := c.Provider.LoadedCatalog(); types != nil {
		for token, described := range types.All() {
			if slices.Contains(natives, described.Native) {
				add(token)
			}
		}
	}
	return urns
}
