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

// This file puts a plan's markers into a resource's inputs, and keeps ignoreChanges from holding them back.

// Write puts the plan's markers into inputs, which it makes if they are nil.
func (c Plan) Write(inputs **structpb.Struct) {
	if len(c.Tags) == 0 {
		return
	}
	if *inputs == nil {
		*inputs = &structpb.Struct{}
	}
	// The provider may have copied the markers that Check gave it, as into tagsAll.
	markers.Rewrite(*inputs, c.Tags)
	c.Placement.Write(*inputs, c.Tags)
}

// ChangesMarkers reports whether inputs have the resource's markers, and its object's outputs do not.
func (c Plan) ChangesMarkers(outputs, inputs *structpb.Struct) bool {
	if !c.Marked {
		return false
	}
	_, live := c.Family.Find(outputs)
	return !maps.Equal(live, c.Tags) && maps.Equal(c.Placement.Read(inputs), c.Tags)
}

// IgnoresDifference reports whether the markers of an object with those outputs are no reason for an update, whatever they are.
func (c Plan) IgnoresDifference(stack records.Stack, outputs *structpb.Struct) bool {
	if !c.Marked {
		return c.LeavesMarkers
	}
	_, live := c.Family.Find(outputs)
	return c.Placement.Resubmits || live.CameFromNeighbor() && live.OfStack(stack.String())
}

// IsRespelling reports whether the plan's markers would say just what an object's live ones do, in another spelling.
func (c Plan) IsRespelling(urn resource.URN, live markers.Tags) bool {
	return live.Name(urn) && !maps.Equal(live.WithStore(""), c.Tags.WithStore("")) && (live.Store() == "" || live.Store() == c.Tags.Store())
}

// WithMarkers returns a copy of inputs with other markers. A holder that is then empty stays only if it was so in olds.
func (c Plan) WithMarkers(inputs *structpb.Struct, tags markers.Tags, olds *structpb.Struct) *structpb.Struct {
	copied := proto.CloneOf(inputs)
	markers.Rewrite(copied, tags)
	for _, path := range c.Placement.Holders(inputs) {
		if props.IsEmpty(props.At(copied, path)) && !props.IsEmpty(props.At(olds, path)) {
			props.Remove(copied, path)
		}
	}
	return copied
}

// MirrorMarkers gives the old and the new inputs the markers that the outputs show, so that no provider finds a change in them.
func (c Plan) MirrorMarkers(outputs *structpb.Struct, olds, news **structpb.Struct) {
	mirrored := func(inputs, like *structpb.Struct) *structpb.Struct {
		if inputs = c.WithMarkers(inputs, nil, like); inputs == nil {
			inputs = &structpb.Struct{}
		}
		c.Placement.Mirror(inputs, outputs)
		return inputs
	}
	*news = mirrored(*news, *olds)
	*olds = mirrored(*olds, *news)
	if kept := props.Object(outputs.GetFields()[markers.InputsKey]); kept != nil {
		kept.Fields = mirrored(kept, *news).Fields
	}
}

// Unignore returns ignoreChanges that let the markers through and nothing else. Where a rule covered all
// the tags, news gets the object's other tags, so that they survive.
func (c Plan) Unignore(ignored []string, outputs, news *structpb.Struct) []string {
	for _, holder := range c.Placement.Holders(news) {
		names := strings.Split(holder, ".")
		var narrowed []string
		for _, rule := range ignored {
			if !CoversMarkers(rule, names) {
				narrowed = append(narrowed, rule)
				continue
			}
			markers.KeepOthers(news, outputs, holder)
			narrowed = append(narrowed, besides(rule, names, outputs, news)...)
		}
		ignored = narrowed
	}
	return ignored
}

// CoversMarkers reports whether a rule of ignoreChanges or replaceOnChanges covers the markers in the tags at that path.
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

// besides spells out what a rule covers that is not on the way to the holder: for "*", each other input.
func besides(rule string, holder []string, sides ...*structpb.Struct) (rules []string) {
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
