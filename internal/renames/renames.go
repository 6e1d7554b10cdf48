// Package renames finds, among the steps of a preview, a delete and a create that look like one resource under a new name.
//
// The result is only a hint for the user, so the package would rather miss a rename than pair the wrong resources. It works on
// values alone, and must not know the store, any provider or the secrets key.
package renames

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Created is a resource that a preview would create.
type Created struct {
	URN, Provider resource.URN
	// Inputs are those that the provider's Check has returned. Generated has the paths at which that has filled in a name.
	Inputs    *structpb.Struct
	Generated []string
}

// Deleted is a resource that a preview would delete.
type Deleted struct {
	State *records.State
	// Autoname says who named its object. It is nil if the record does not say.
	Autoname *records.Autoname
}

// Rename is a deleted resource, and the created one that seems to take its place.
type Rename struct{ From, To resource.URN }

// Find pairs resources of the same type, provider and inputs, apart from markers and generated names. If several are alike, it
// pairs only those that keep their name, as under a new parent.
//
// decrypt returns a state's inputs in the clear. It is called only for a type that is both created and deleted.
func Find(created []Created, deleted []Deleted, decrypt func(map[string]any) (*structpb.Struct, error)) (found []Rename) {
	type alike struct{ from, to []resource.URN }
	groups := map[likeness]*alike{}
	isDeleted, namePaths := map[tokens.Type]bool{}, map[tokens.Type][]string{}
	for _, old := range deleted {
		isDeleted[old.State.Type] = true
	}
	for _, next := range created {
		if !isDeleted[next.URN.Type()] || props.HasUnknown(next.Inputs) {
			continue
		}
		namePaths[next.URN.Type()] = lists.AppendNew(namePaths[next.URN.Type()], next.Generated...)
		key := likenessOf(next.URN, next.Provider, next.Inputs, next.Generated)
		if groups[key] == nil {
			groups[key] = &alike{}
		}
		groups[key].to = append(groups[key].to, next.URN)
	}
	for _, old := range deleted {
		paths, isCreated := namePaths[old.State.Type]
		if !isCreated {
			continue
		}
		inputs, err := decrypt(old.State.Inputs)
		if err != nil {
			// This one might be the better match for any resource of its type.
			maps.DeleteFunc(groups, func(key likeness, _ *alike) bool { return key.resourceType == old.State.Type })
			continue
		}
		provider, _ := old.State.ProviderURN()
		generated := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !old.hasGeneratedName(props.Text(inputs, path)) })
		if group := groups[likenessOf(old.State.URN, provider, inputs, generated)]; group != nil {
			group.from = append(group.from, old.State.URN)
		}
	}
	for _, group := range groups {
		found = append(found, pair(group.from, group.to)...)
	}
	slices.SortFunc(found, func(a, b Rename) int { return strings.Compare(string(a.To), string(b.To)) })
	return found
}

// hasGeneratedName reports whether the name of the resource's object was made up for it. If its record does not say, that is so
// of a name that adds something to the resource's own, as Pulumi's random names do.
func (d Deleted) hasGeneratedName(name string) bool {
	if d.Autoname != nil {
		return d.Autoname.By != records.NamedByProgram
	}
	suffix, found := strings.CutPrefix(strings.ToLower(name), strings.ToLower(d.State.URN.Name()))
	return found && suffix != ""
}

// pair returns the renames among resources that are all alike.
func pair(from, to []resource.URN) (found []Rename) {
	if len(from) == 1 && len(to) == 1 {
		return []Rename{{from[0], to[0]}}
	}
	byName := func(urns []resource.URN) map[string][]resource.URN {
		named := map[string][]resource.URN{}
		for _, urn := range urns {
			named[urn.Name()] = append(named[urn.Name()], urn)
		}
		return named
	}
	olds := byName(from)
	for name, news := range byName(to) {
		if len(olds[name]) == 1 && len(news) == 1 {
			found = append(found, Rename{olds[name][0], news[0]})
		}
	}
	return found
}

// likeness is equal for resources that differ only in their URNs.
type likeness struct {
	resourceType     tokens.Type
	provider, inputs string
}

func likenessOf(urn, provider resource.URN, inputs *structpb.Struct, generated []string) likeness {
	like := likeness{resourceType: urn.Type(), provider: string(provider)}
	// The name of a default provider has its version in it, and an upgrade does not make it another provider.
	if provider.IsValid() && strings.HasPrefix(provider.Name(), "default_") {
		like.provider = string(provider.Rename("default"))
	}
	plain := props.Plain(inputs)
	markers.Rewrite(plain, nil)
	for _, path := range generated {
		props.Remove(plain, path)
	}
	// This cannot fail for the values of a Struct. It sorts the keys of each map.
	text, _ := json.Marshal(pruned(plain.AsMap()))
	like.inputs = string(text)
	return like
}

// pruned returns a value without what is empty, as tags are that held only markers, and without the providers' notes to
// themselves, such as __defaults. It returns nil if nothing is left.
func pruned(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if value[name] = pruned(member); value[name] == nil || strings.HasPrefix(name, "__") {
				delete(value, name)
			}
		}
		if len(value) == 0 {
			return nil
		}
	case []any:
		for i, element := range value {
			value[i] = pruned(element)
		}
		if len(value) == 0 {
			return nil
		}
	}
	return value
}
