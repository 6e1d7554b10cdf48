// Package orphans finds the objects that have a stack's markers and no record. It only ever reports them.
//
// A lister gives each object's markers, and a name that is often not its ID. So an object that the records do not seem to explain is
// read through its provider before it is called an orphan.
//
// The package must not know the journal or the proxy, and changes no record and no object.
package orphans

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Candidate is a listed object that may be an orphan.
type Candidate struct {
	listers.Object
	// Provider is the one whose credentials listed it, and Scope is that listing's account and region.
	Provider *provider.Instance
	Scope    listers.Scope
}

// Unexplained leaves out the objects that the records explain without a Read: those of a resource that is
// about to be bound, and those of one that holds as many as have its markers. A listed name is often not the ID.
func Unexplained(candidates []Candidate, index recorded.Index, toCreate map[resource.URN]bool) []Candidate {
	room := map[string]int{}
	give := func(urn resource.URN, objects int) {
		for _, placement := range []markers.Placement{{Raw: true}, {Digests: true}} {
			if tags, err := placement.For(urn); err == nil {
				room[tags.URN()] += objects
			}
		}
	}
	for urn, record := range index.Records {
		for _, name := range append([]resource.URN{urn}, record.Ownership.Formerly...) {
			give(name, len(record.States))
		}
		if record.Ownership.ImportedAs != "" {
			room[record.Ownership.ImportedAs]++
		}
	}
	for urn := range toCreate {
		give(urn, 1)
	}
	key := func(c Candidate) string {
		tags := markers.Tags(c.Markers)
		if urn := tags.Resource(); urn != "" {
			return string(urn.QualifiedType()) + "::" + urn.Name()
		}
		return tags.URN()
	}
	for _, c := range candidates {
		room[key(c)]--
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return room[key(c)] >= 0 })
}

// Guess is one way to read a candidate: a URN of a type that it may have, and the IDs that it may have as that type.
type Guess struct {
	URN       resource.URN
	Described markers.Type
	IDs       []string
}

// Guesses yields the ways to read a candidate, or the error of a provider that cannot describe a type. named is the record
// that its markers name, or nil. A type whose object can only have copied those markers is left out.
func (c Candidate) Guesses(ctx context.Context, stack records.Stack, named *records.Record, connect provider.Connect) iter.Seq2[Guess, error] {
	return func(yield func(Guess, error) bool) {
		for _, urn := range c.URNs(stack) {
			guess := Guess{URN: urn}
			var err error
			if guess.Described, err = c.Provider.DescribeType(ctx, urn.Type(), connect); err == nil {
				if isCopy(urn.Type(), named) {
					continue
				}
				guess.IDs = listers.Type{Package: markers.FamilyOf(urn.Type()).Package, Native: guess.Described.Native}.IDsOf(c.Object, c.Scope)
			}
			if !yield(guess, err) {
				return
			}
		}
	}
}

// isCopy reports whether the cloud has copied an object's markers from another, as GKE does from a cluster to its
// nodes: they name a record of another type.
func isCopy(resourceType tokens.Type, named *records.Record) bool {
	if named == nil {
		return false
	}
	// One Kubernetes kind has a token for each of its API versions.
	if markers.FamilyOf(resourceType).Source == markers.ByToken {
		return named.URN.Type().Name() != resourceType.Name()
	}
	return named.URN.Type() != resourceType
}

// URNs returns URNs by which to read an object. Digests tell nothing, so there the listed name gives the type.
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
	natives := listers.NativeTypes(family.Package, c.Object)
	if family.Source == markers.ByToken {
		for _, native := range natives {
			add(tokens.Type(native))
		}
	} else if catalog := c.Provider.LoadedCatalog(); catalog != nil {
		for token, described := range catalog.All() {
			if slices.Contains(natives, described.Native) {
				add(token)
			}
		}
	}
	return urns
}
