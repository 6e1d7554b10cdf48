package run

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file converts between the states in the records, which have their markers among their tags, and the engine's
// states, which have them in [markers.HiddenKey].

// MarkerHider returns the function that hides a resource's markers in a reply to the engine.
func (p *Provider) MarkerHider(urn resource.URN) func(*structpb.Struct) {
	var keepEmpty bool
	if u := p.session.running(); u != nil {
		r := u.table.row(urn)
		keepEmpty = r.checked.emptyTags || !r.isChecked && u.holds.ownership(urn).EmptyTags
	}
	return func(properties *structpb.Struct) { markers.FamilyOf(urn.Type()).Hide(properties, keepEmpty) }
}

// baseForEngine returns a copy of the update's base, with its markers hidden.
func (u *Update) baseForEngine(ctx context.Context) *records.Snapshot {
	served := *u.base
	served.Resources = slices.Clone(u.base.Resources)
	for i, state := range served.Resources {
		if markers.InFamily(state.Type) {
			family, copied := markers.FamilyOf(state.Type), *state
			hide := func(properties *structpb.Struct) { family.Hide(properties, u.holds.ownership(state.URN).EmptyTags) }
			copied.Inputs, copied.Outputs = u.editTags(ctx, family, state.Inputs, hide), u.editTags(ctx, family, state.Outputs, hide)
			served.Resources[i] = &copied
		}
	}
	return &served
}

// revealMarkers changes, in place, states that have just come from the engine.
func (o *openStack) revealMarkers(ctx context.Context, states ...*records.State) {
	for _, state := range states {
		if state == nil || !markers.InFamily(state.Type) {
			continue
		}
		for _, stored := range []*map[string]any{&state.Inputs, &state.Outputs} {
			if _, hasHidden := (*stored)[markers.HiddenKey]; hasHidden {
				*stored = o.editTags(ctx, markers.FamilyOf(state.Type), *stored, markers.Reveal)
			}
		}
	}
}

// editTags returns a copy of a state's inputs or outputs, in which edit has changed the tags and the hidden markers.
// If those are secret and the key cannot be had, it changes nothing: a state is sound in either form.
func (o *openStack) editTags(ctx context.Context, family *markers.Family, stored map[string]any, edit func(*structpb.Struct)) map[string]any {
	picked := tagProperties(family, stored)
	properties, err := o.asProperties(picked)
	if err != nil {
		return stored
	}
	before := proto.CloneOf(properties)
	edit(properties)
	if proto.Equal(properties, before) {
		return stored
	}
	edited := maps.Clone(stored)
	for name := range picked {
		if after := properties.Fields[name]; after == nil {
			delete(edited, name)
		} else if proto.Equal(after, before.Fields[name]) {
			delete(properties.Fields, name)
		}
	}
	opened, err := plugin.UnmarshalProperties(properties, losingNothing)
	if err != nil {
		return stored
	}
	changed, err := stack.SerializeProperties(ctx, opened, o.keys, false)
	if err != nil {
		return stored
	}
	// Pulumi's serializer returns structs for secrets, where a state has what its JSON decodes to.
	var decoded map[string]any
	if text, err := json.Marshal(changed); err != nil || json.Unmarshal(text, &decoded) != nil {
		return stored
	}
	maps.Copy(edited, decoded)
	return edited
}

var losingNothing = plugin.MarshalOptions{KeepSecrets: true, KeepUnknowns: true, KeepResources: true, KeepByteString: true}

// asProperties turns stored properties into those of a message for the engine, in which secrets are still marked as such.
func (o *openStack) asProperties(stored map[string]any) (*structpb.Struct, error) {
	opened, err := stack.DeserializeProperties(stored, o.keys)
	if err != nil {
		return nil, fmt.Errorf("decrypt its state: %w", err)
	}
	return plugin.MarshalProperties(opened, losingNothing)
}

// tagProperties picks, from a state's inputs or outputs, the properties that may have its markers.
func tagProperties(family *markers.Family, stored map[string]any) map[string]any {
	picked := map[string]any{}
	for _, path := range append(family.TagPaths(slices.Collect(maps.Keys(stored))), markers.HiddenKey) {
		name, _, _ := strings.Cut(path, ".")
		if value, ok := stored[name]; ok {
			picked[name] = value
		}
	}
	return picked
}
