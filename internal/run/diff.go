package run

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
)

// This file sees to it that an existing object gets its markers, and that getting them never replaces it.

// Diff adds to the provider's answer the markers and the drift that need an update, and notes which objects are about to be replaced.
func (p *Provider) Diff(ctx context.Context, request *rpc.DiffRequest,
	next next[rpc.DiffRequest, rpc.DiffResponse],
) (response *rpc.DiffResponse, err error) {
	u, urn := p.session.running(), resource.URN(request.Urn)
	// The engine also diffs in a refresh of its own, only to show what has drifted.
	if u == nil || !u.seen.programStarted.Load() {
		return next(ctx, request)
	}
	// Before a delete-first replacement, the engine diffs its dependents, unchecked, to see which have to go with it.
	isRegistered := u.table.row(urn).awaitsResult
	if isRegistered {
		u.restoreAfterRemediation(request)
	}
	response, err = p.diffWithMarkers(ctx, u, request, next)
	if err == nil && isRegistered && !replaces(response) {
		response, err = p.diffDrift(ctx, u, request, response, u.blindToLeftMarkers(next))
	}
	if err != nil {
		return nil, err
	}
	if replaces(response) {
		u.table.change(urn, func(r *row) { r.replacesID = resource.ID(request.Id) })
	}
	u.deleteFirst(urn, response)
	return response, nil
}

// restoreAfterRemediation puts back the markers that a policy has dropped, by returning new inputs after Check.
// It did the same in the last run, so the old inputs lack them too.
func (u *Update) restoreAfterRemediation(request *rpc.DiffRequest) {
	c := u.table.row(resource.URN(request.Urn)).checked
	if len(c.tags) == 0 {
		return
	}
	if len(c.placement.Read(request.News)) == 0 {
		c.write(&request.News)
	}
	if request.OldInputs != nil && len(c.placement.Read(request.OldInputs)) == 0 {
		c.placement.Mirror(request.OldInputs, request.Olds)
	}
}

func replaces(diff *rpc.DiffResponse) bool {
	replacing := []rpc.PropertyDiff_Kind{
		rpc.PropertyDiff_ADD_REPLACE, rpc.PropertyDiff_DELETE_REPLACE, rpc.PropertyDiff_UPDATE_REPLACE,
	}
	for _, property := range diff.DetailedDiff {
		if slices.Contains(replacing, property.GetKind()) {
			return true
		}
	}
	return len(diff.Replaces) > 0
}

// changesMarkers reports whether inputs have the resource's markers, and its object's outputs do not.
func (c checked) changesMarkers(outputs, inputs *structpb.Struct) bool {
	if !c.marked {
		return false
	}
	_, live := c.family.Find(outputs)
	return !maps.Equal(live, c.tags) && maps.Equal(c.placement.Read(inputs), c.tags)
}

// diffMarking answers with the diff that there would be without the new markers, so that replaceOnChanges
// finds nothing of theirs to match. If that is empty, it asks for an update that names no property.
func (p *Provider) diffMarking(ctx context.Context, u *Update, c checked, request *rpc.DiffRequest,
	next next[rpc.DiffRequest, rpc.DiffResponse],
) (*rpc.DiffResponse, error) {
	unmarked := proto.CloneOf(request)
	_, live := c.family.Find(request.Olds)
	unmarked.News = c.withMarkers(request.News, live, request.OldInputs)
	// An object that names no store gets that marker only from `plunge claim`. And an update would run a finished job again.
	staysAsItIs := maps.Equal(live, c.tags.WithStore("")) || p.hasExpired(ctx, u, request)
	if staysAsItIs {
		unmarked.OldInputs = c.withMarkers(request.OldInputs, live, request.OldInputs)
	}
	response, err := next(ctx, unmarked)
	if err != nil || replaces(response) {
		return response, err
	}
	if response.Changes == rpc.DiffResponse_DIFF_UNKNOWN {
		olds := c.withMarkers(request.OldInputs, live, request.OldInputs)
		if err := diffInputs(response, olds, unmarked.News); err != nil {
			return nil, err
		}
	}
	if staysAsItIs {
		c.tags = live
		u.table.change(resource.URN(request.Urn), func(r *row) { r.checked, r.isChecked = c, true })
		return response, nil
	}

	request.IgnoreChanges = c.unignore(request.IgnoreChanges, request.Olds, request.News)
	marking, err := next(ctx, request)
	switch {
	case err != nil:
		return nil, err
	case (c.placement.CreateOnly || replaces(marking)) && len(live) > 0:
		// After a rename the object keeps the markers that it was made with. Its record lists their name.
		c.tags = live
		u.table.change(resource.URN(request.Urn), func(r *row) { r.checked, r.isChecked = c, true })
	case c.placement.CreateOnly || replaces(marking):
		urn := resource.URN(request.Urn)
		return nil, p.refuse(refusal.New(refusal.MarkerRefused, "writing an object's markers would replace it").
			About(request.Urn, "id", request.Id, "cause", "its "+c.placement.Property+" cannot be changed in place").
			WithFix("To leave objects of this type unmarked, and delete them on their records' word, set: %s", p.session.recordOwnedSetting(urn.Type())))
	case response.Changes == rpc.DiffResponse_DIFF_NONE && marking.Changes != rpc.DiffResponse_DIFF_NONE:
		c.onlyMarkers = true
		u.table.change(resource.URN(request.Urn), func(r *row) { r.checked, r.isChecked = c, true })
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Stables: marking.Stables, DeleteBeforeReplace: marking.DeleteBeforeReplace}, nil
	}
	return response, nil
}

// withMarkers returns a copy of inputs with other markers. A holder that is then empty stays only if it was so in olds.
func (c checked) withMarkers(inputs *structpb.Struct, tags markers.Tags, olds *structpb.Struct) *structpb.Struct {
	copied := proto.CloneOf(inputs)
	markers.Rewrite(copied, tags)
	for _, path := range c.placement.Holders(inputs) {
		if props.IsEmpty(props.At(copied, path)) && !props.IsEmpty(props.At(olds, path)) {
			props.Remove(copied, path)
		}
	}
	return copied
}

// diffInputs fills in a diff that the provider has left to the engine, which would count the markers.
func diffInputs(response *rpc.DiffResponse, olds, news *structpb.Struct) error {
	var sides [2]resource.PropertyMap
	for i, side := range []*structpb.Struct{olds, news} {
		var err error
		if sides[i], err = plugin.UnmarshalProperties(side, plugin.MarshalOptions{KeepUnknowns: true}); err != nil {
			return err
		}
	}
	diff := sides[0].Diff(sides[1])
	if response.Changes = rpc.DiffResponse_DIFF_NONE; !diff.AnyChanges() {
		return nil
	}
	response.Changes, response.HasDetailedDiff, response.DetailedDiff = rpc.DiffResponse_DIFF_SOME, true, map[string]*rpc.PropertyDiff{}
	for _, key := range diff.ChangedKeys() {
		response.Diffs = append(response.Diffs, string(key))
	}
	for path, change := range plugin.NewDetailedDiffFromObjectDiff(diff, true) {
		response.DetailedDiff[path] = &rpc.PropertyDiff{Kind: rpc.PropertyDiff_Kind(change.Kind), InputDiff: true}
	}
	return nil
}

// unignore returns ignoreChanges that let the markers through and nothing else. Where a rule covered all
// the tags, news gets the object's other tags, so that they survive.
func (c checked) unignore(ignored []string, outputs, news *structpb.Struct) []string {
	for _, holder := range c.placement.Holders(news) {
		names := strings.Split(holder, ".")
		var narrowed []string
		for _, rule := range ignored {
			if !coversMarkers(rule, names) {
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

func coversMarkers(rule string, holder []string) bool {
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
