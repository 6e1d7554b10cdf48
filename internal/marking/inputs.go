package marking

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file puts a plan's markers into a resource's inputs, compares them with those on its object, and keeps ignoreChanges from
// holding them back. A "holder" is an input that has the markers in it: the resource's tags or labels, or a copy of those that
// the provider has made, such as tagsAll.

// Write puts the plan's markers into inputs, in place of any others. It allocates the inputs if they are nil.
// A plan with no markers changes nothing.
func (p Plan) Write(inputs **structpb.Struct) {
	if len(p.Tags) == 0 {
		return
	}
	if *inputs == nil {
		*inputs = &structpb.Struct{}
	}
	// Inputs that have been through the provider's Check may have a copy of earlier markers, as in tagsAll.
	markers.Rewrite(*inputs, p.Tags)
	p.Placement.Write(*inputs, p.Tags)
}

// WriteInOwnTags is [Plan.Write] for inputs that have been given values from the live object. It changes only the resource's own tags,
// since such a value may stand for another resource and have its markers, as a node pool in a cluster's inputs does.
func (p Plan) WriteInOwnTags(inputs *structpb.Struct) {
	if len(p.Tags) > 0 {
		p.Placement.Write(inputs, p.Tags)
	}
}

// ChangesMarkers reports whether an update with those inputs would write the plan's markers on an object that does not have
// exactly those yet, going by its outputs. It is false unless the plan is Marked.
func (p Plan) ChangesMarkers(outputs, inputs *structpb.Struct) bool {
	if !p.Marked {
		return false
	}
	_, live := p.Family.Find(outputs)
	return !maps.Equal(live, p.Tags) && maps.Equal(p.Placement.Read(inputs), p.Tags)
}

// IgnoresDifference reports whether a difference in the markers alone is no reason to update the object with those outputs.
// That is so if the plan leaves the markers alone, or if an update of the type's tags does more, such as run a job again. It is also
// so if the cloud has copied the markers there from another resource of this stack, as from an AKS cluster to its route table.
func (p Plan) IgnoresDifference(stack records.Stack, outputs *structpb.Struct) bool {
	if !p.Marked {
		return p.LeavesMarkers
	}
	_, live := p.Family.Find(outputs)
	return p.Placement.Resubmits || live.CameFromNeighbor() && live.OfStack(stack.String())
}

// IsRespelling reports whether an object's live markers name the resource already, but spell its URN differently from the plan's,
// as with and without escapes. It is false if they name another store than the plan's, since they then have to be rewritten.
func (p Plan) IsRespelling(urn resource.URN, live markers.Tags) bool {
	return live.NamesResource(urn) && !maps.Equal(live.WithStore(""), p.Tags.WithStore("")) && (live.Store() == "" || live.Store() == p.Tags.Store())
}

// WithMarkersReplaced returns a copy of inputs in which tags take the place of the markers, or which has no markers if tags is empty.
// It adds none to inputs that have none. A holder that this leaves empty is removed, unless olds has it empty too, since a
// provider may see a change between empty tags and none at all.
func (p Plan) WithMarkersReplaced(inputs *structpb.Struct, tags markers.Tags, olds *structpb.Struct) *structpb.Struct {
	copied := proto.CloneOf(inputs)
	markers.Rewrite(copied, tags)
	for _, path := range p.Placement.Holders(inputs) {
		if props.IsEmpty(props.At(copied, path)) && !props.IsEmpty(props.At(olds, path)) {
			props.Remove(copied, path)
		}
	}
	return copied
}

// MirrorMarkers gives the old and the new inputs the markers that the outputs show, so that the provider finds no change in them.
// If the provider keeps a copy of its last inputs among the outputs, to diff against, that is changed in the same way, in place.
func (p Plan) MirrorMarkers(outputs *structpb.Struct, olds, news **structpb.Struct) {
	mirrored := func(inputs, like *structpb.Struct) *structpb.Struct {
		if inputs = p.WithMarkersReplaced(inputs, nil, like); inputs == nil {
			inputs = &structpb.Struct{}
		}
		p.Placement.Mirror(inputs, outputs)
		return inputs
	}
	*news = mirrored(*news, *olds)
	*olds = mirrored(*olds, *news)
	if kept := props.Object(outputs.GetFields()[markers.InputsKey]); kept != nil {
		kept.Fields = mirrored(kept, *news).Fields
	}
}

// Unignore returns the ignoreChanges rules to use in place of ignored, so that the provider writes the markers in news. A rule that
// covers the markers gives way to rules for the other properties that it covered. The tags are then no longer ignored, so Unignore
// adds to news those that only the object's outputs have, which the update would otherwise remove.
func (p Plan) Unignore(ignored []string, outputs, news *structpb.Struct) []string {
	for _, holder := range p.Placement.Holders(news) {
		names := strings.Split(holder, ".")
		var narrowed []string
		for _, rule := range ignored {
			if !CoversMarkers(rule, names) {
				narrowed = append(narrowed, rule)
				continue
			}
			markers.KeepOthers(news, outputs, holder)
			narrowed = append(narrowed, siblingRules(rule, names, outputs, news)...)
		}
		ignored = narrowed
	}
	return ignored
}

// CoversMarkers reports whether a rule of ignoreChanges or replaceOnChanges covers the markers. holder is the path of the
// input that has them, such as ["metadata", "labels"]. A rule that cannot be parsed covers nothing.
func CoversMarkers(rule string, holder []string) bool {
	path, err := resource.ParsePropertyPath(rule)
	if err != nil {
		return false
	}
	var target resource.PropertyPath
	for _, name := range holder {
		target = append(target, name)
	}
	return slices.ContainsFunc([]string{markers.StackKey, markers.URNKey, markers.StoreKey}, func(key string) bool { return path.Contains(append(target, key)) })
}

// siblingRules returns a rule for each property, in any of the sides, that rule covers and that is not on the path to the holder.
// For "*" and tags, that is every other input. For "metadata" and metadata.labels, it is metadata.name and the like.
// It leaves out the internal properties, whose names begin with "__".
func siblingRules(rule string, holder []string, sides ...*structpb.Struct) (rules []string) {
	path, _ := resource.ParsePropertyPath(rule)
	var at resource.PropertyPath
	for _, next := range holder {
		for i, side := range sides {
			for _, name := range slices.Sorted(maps.Keys(side.GetFields())) {
				if sibling := append(slices.Clone(at), name); name != next && !strings.HasPrefix(name, "__") && path.Contains(sibling) {
					rules = lists.AppendNew(rules, sibling.String())
				}
			}
			sides[i] = props.Object(side.GetFields()[next])
		}
		at = append(at, next)
	}
	return rules
}
