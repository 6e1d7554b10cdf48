// Package drift separates the two ways in which a live object can differ from the properties recorded in the stack's
// state. A change is a recorded value that is now different or gone. An addition is a value that the state does not
// have, put there by hand, by the cloud or by another resource.
//
// By default, plunge's `up` reads the live objects, undoes the changes and keeps the additions. [Compare] tells the two
// apart, and [Join] merges the additions into the properties that a provider is sent, so that an update keeps them.
//
// It works on property values. It does no I/O, and knows nothing of providers, stores or particular resource types.
package drift

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

// Split is a live object's properties, divided into what has changed and what has been added.
type Split struct {
	// WithoutAdditions is the live object without the additions. Where a property has not changed, it is the recorded value itself.
	WithoutAdditions *structpb.Struct
	// Changed is the sorted names of the top-level properties in which WithoutAdditions differs from the recorded ones.
	Changed []string
	// Added holds what has been added: whole properties, keys of maps at any depth, and members of lists.
	// In a list, a null stands for each other member that comes before an added one, so that [Join] can put the added
	// one at the index that it has in the live list. An addition is not always marked secret where its live value is.
	Added *structpb.Struct
	// LostAndGained names the properties in Changed where a list of plain values has both lost and gained members. That is
	// ambiguous: it may be one edit, as of a command's arguments, or a removal and another resource's addition.
	// Undoing the change and keeping the addition could leave both the old argument and the new one in the list.
	LostAndGained []string
}

// Differing names the top-level properties that have changed or have additions. One that has both is named twice.
func (s Split) Differing() []string { return slices.Concat(s.Changed, props.Names(s.Added)) }

// Compare finds what has changed in an object's live properties, and what has been added to them. recorded is the
// resource's outputs from the state, or its inputs if live is the inputs that the provider has read back.
//
// inputs are the resource's inputs. They show whether a recorded 0 or false was set by the program, or only stands for
// no value. reportsAll says that the provider's Read returns every property, which some do not. Only then does a
// top-level property that live lacks count as removed.
func Compare(recorded, live, inputs *structpb.Struct, reportsAll bool) Split {
	split := Split{WithoutAdditions: &structpb.Struct{Fields: map[string]*structpb.Value{}}, Added: &structpb.Struct{Fields: map[string]*structpb.Value{}}}
	for _, name := range props.Names(recorded, live) {
		was, is := recorded.GetFields()[name], live.GetFields()[name]
		seen, added := was, (*structpb.Value)(nil)
		// Names that begin with two underscores are internal to the provider, so it is no change if live lacks one.
		// The Terraform bridge's list of the defaults that it filled in is never compared.
		if name != props.DefaultsKey && (is != nil || reportsAll && !strings.HasPrefix(name, "__")) {
			seen, added = compare(was, is, inputs.GetFields()[name])
		}
		if seen != was {
			split.Changed = append(split.Changed, name)
			if isSwap(was, seen, added) {
				split.LostAndGained = append(split.LostAndGained, name)
			}
		}
		setIfPresent(split.WithoutAdditions, name, seen)
		setIfPresent(split.Added, name, added)
	}
	return split
}

// isSwap reports whether a list of plain values, at any depth, has both lost and gained members. A list counts as
// plain if its last added member is not a map. The last is tested because the others may be null placeholders.
func isSwap(recorded, seen, added *structpb.Value) bool {
	for key, inner := range props.Object(added).GetFields() {
		if isSwap(props.Object(recorded).GetFields()[key], props.Object(seen).GetFields()[key], inner) {
			return true
		}
	}
	gained := added.GetListValue().GetValues()
	hasLost := len(props.Unwrap(seen).GetListValue().GetValues()) < len(props.Unwrap(recorded).GetListValue().GetValues())
	return hasLost && len(gained) > 0 && props.Object(gained[len(gained)-1]) == nil
}

// compare splits one value, as [Compare] does a map. If nothing has changed, seen is the very pointer recorded, which
// is how callers test for that. Either result is nil for no value.
func compare(recorded, live, input *structpb.Value) (seen, added *structpb.Value) {
	was, is := props.Unwrap(recorded), props.Unwrap(live)
	switch {
	case isEmpty(was) || isZero(was) && props.IsAbsent(props.Unwrap(input)):
		// The state has no value here, so whatever is live is an addition.
		if !isEmpty(is) && !isZero(is) {
			added = is
		}
		return recorded, added
	case was.GetStructValue() != nil && props.Object(was) == nil:
		// An asset, an archive or a reference to a resource is never read back as it was written.
		return recorded, nil
	case props.Object(was) != nil && props.Object(is) != nil:
		seen, added = compareMaps(was, is, input)
	case was.GetListValue() != nil && is.GetListValue() != nil:
		seen, added = compareLists(was, is, input)
	case proto.Equal(was, is), isZero(was) && isEmpty(is):
		seen = was
	default:
		seen = is
	}
	if seen == was {
		return recorded, added
	}
	if seen != nil && props.IsSecret(recorded) {
		seen = props.Secret(seen)
	}
	return seen, added
}

func compareMaps(recorded, live, input *structpb.Value) (seen, added *structpb.Value) {
	split := Compare(props.Object(recorded), props.Object(live), props.Object(input), true)
	if seen = recorded; len(split.Changed) > 0 {
		seen = structpb.NewStructValue(split.WithoutAdditions)
	}
	if len(split.Added.Fields) > 0 {
		added = structpb.NewStructValue(split.Added)
	}
	return seen, added
}

// compareLists treats a list as a set, since a provider may return the members in any order. Each recorded member is
// paired with a live one that is equal to it, or is an edit of it. The live members that are left over have been added.
func compareLists(recorded, live, input *structpb.Value) (seen, added *structpb.Value) {
	members, unpaired := recorded.GetListValue().Values, slices.Clone(live.GetListValue().Values)
	inputs := props.Unwrap(input).GetListValue().GetValues()
	paired := make([]*structpb.Value, len(members))
	// Equal members are paired before edited ones, so that a loose match never takes a member that another matches
	// exactly.
	for _, matches := range []func(was, is, input *structpb.Value) bool{isUnchanged, isEdited} {
		for i, member := range members {
			// A 0 or false in a list is a real member, so a plain member serves as its own input. So does a map, if
			// the inputs cannot be matched to the members by index.
			memberInput := member
			if props.Object(member) != nil && len(inputs) == len(members) {
				memberInput = inputs[i]
			}
			if paired[i] != nil {
				continue
			}
			if at := slices.IndexFunc(unpaired, func(is *structpb.Value) bool { return matches(member, is, memberInput) }); at >= 0 {
				paired[i], _ = compare(member, unpaired[at], memberInput)
				unpaired = slices.Delete(unpaired, at, at+1)
			}
		}
	}
	if seen = recorded; !slices.Equal(paired, members) {
		seen = structpb.NewListValue(&structpb.ListValue{Values: slices.DeleteFunc(paired, func(member *structpb.Value) bool { return member == nil })})
	}
	if len(unpaired) > 0 {
		inPlace := slices.Clone(live.GetListValue().Values)
		inPlace = inPlace[:1+slices.Index(inPlace, unpaired[len(unpaired)-1])]
		for i, member := range inPlace {
			if !slices.Contains(unpaired, member) {
				inPlace[i] = structpb.NewNullValue()
			}
		}
		added = structpb.NewListValue(&structpb.ListValue{Values: inPlace})
	}
	return seen, added
}

// isUnchanged reports whether a live member is a recorded one, apart from any additions inside it. An empty member
// matches only another empty one, since compare would take any value at all for an addition to it.
func isUnchanged(recorded, live, input *structpb.Value) bool {
	if isEmpty(props.Unwrap(recorded)) {
		return isEmpty(props.Unwrap(live))
	}
	seen, _ := compare(recorded, live, input)
	return seen == recorded
}

// namingFields are the fields that identify a member of a list, as a tag's key and a container's name do.
var namingFields = []string{"key", "Key", "name", "id"}

// isEdited reports whether a live member is a recorded one that someone has edited: it has the same name or,
// where members have none, differs in just one field. One that differs in more may well be another resource's.
func isEdited(recorded, live, input *structpb.Value) bool {
	was, is := props.Object(recorded), props.Object(live)
	if was == nil || is == nil {
		return false
	}
	for _, field := range namingFields {
		if name := props.Text(was, field); name != "" {
			return name == props.Text(is, field)
		}
	}
	changed := Compare(was, is, props.Object(input), true)
	if len(changed.Changed) != 1 {
		return false
	}
	// If the one field that differs is a list and all its members are gone, it is no edit. A firewall rule for the same
	// port and other addresses is another rule.
	left := props.Unwrap(changed.WithoutAdditions.Fields[changed.Changed[0]])
	return left.GetListValue() == nil || len(left.GetListValue().Values) > 0
}

// Join returns one input or output property with its additions merged in. added is that property's entry in
// [Split.Added]. Where value has a plain value of its own, other than "", 0 or false, that is kept. No argument is
// modified, though the result may share values with them, and any may be nil.
//
// output is needed only if value is an input. It is the output of the same name, with the additions already in it.
// An input may lack a list that the cloud has filled in and someone has added to. added holds only part of that list,
// so it is taken whole from output.
func Join(value, added, output *structpb.Value) *structpb.Value {
	if isEmpty(props.Unwrap(value)) || isZero(props.Unwrap(value)) {
		if added.GetListValue() != nil {
			return cmp.Or(output, added)
		}
		if props.Object(added) == nil {
			return cmp.Or(added, value)
		}
		value = structpb.NewStructValue(&structpb.Struct{})
	}
	joined := proto.CloneOf(value)
	if object := props.Object(joined); object != nil {
		if object.Fields == nil {
			object.Fields = map[string]*structpb.Value{}
		}
		for key, inner := range props.Object(added).GetFields() {
			object.Fields[key] = Join(object.Fields[key], inner, props.Object(output).GetFields()[key])
		}
	} else if list := props.Unwrap(joined).GetListValue(); list != nil {
		list.Values = props.InsertInPlace(list.Values, added.GetListValue().GetValues())
	}
	return joined
}

// isEmpty reports whether a value is missing, null, "", or an empty map or list. Providers use all of these for no value.
func isEmpty(value *structpb.Value) bool {
	_, isText := value.GetKind().(*structpb.Value_StringValue)
	return props.IsAbsent(value) || props.IsEmpty(value) || isText && value.GetStringValue() == ""
}

func isZero(value *structpb.Value) bool {
	return proto.Equal(value, structpb.NewNumberValue(0)) || proto.Equal(value, structpb.NewBoolValue(false))
}

func setIfPresent(object *structpb.Struct, name string, value *structpb.Value) {
	if value != nil {
		object.Fields[name] = value
	}
}
