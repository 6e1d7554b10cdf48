package keyring

import (
	"context"
	"maps"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file reads and moves the markers in stored states. It is here because a resource's tags may be a secret.

// MarkersOf returns the markers that the provider last saw on a state's object.
func (k *Keyring) MarkersOf(state *records.State) markers.Tags {
	return k.MarkersIn(state.Type, state.Outputs)
}

// MarkersIn finds the markers in a state's inputs or outputs. It decrypts no other property, and finds none in tags that
// cannot be decrypted.
func (k *Keyring) MarkersIn(resourceType tokens.Type, stored map[string]any) markers.Tags {
	family := markers.FamilyOf(resourceType)
	properties, _ := k.Plain(recorded.TagProperties(family, stored))
	markers.Reveal(properties)
	_, tags := family.Find(properties)
	return tags
}

// HideMarkers returns a state as the engine is to see it: with its markers in [markers.HiddenKey] and not among its tags,
// where the program would find them. keepEmptyTags leaves an empty set of tags behind, and not none at all.
func (k *Keyring) HideMarkers(ctx context.Context, state *records.State, keepEmptyTags bool) *records.State {
	if !markers.InFamily(state.Type) {
		return state
	}
	family, copied := markers.FamilyOf(state.Type), *state
	hide := func(properties *structpb.Struct) { family.Hide(properties, keepEmptyTags) }
	copied.Inputs, copied.Outputs = k.editTags(ctx, family, state.Inputs, hide), k.editTags(ctx, family, state.Outputs, hide)
	return &copied
}

// RevealMarkers undoes [Keyring.HideMarkers], in place, for states that have just come from the engine.
func (k *Keyring) RevealMarkers(ctx context.Context, states ...*records.State) {
	for _, state := range states {
		if state == nil || !markers.InFamily(state.Type) {
			continue
		}
		for _, stored := range []*map[string]any{&state.Inputs, &state.Outputs} {
			if _, hasHidden := (*stored)[markers.HiddenKey]; hasHidden {
				*stored = k.editTags(ctx, markers.FamilyOf(state.Type), *stored, markers.Reveal)
			}
		}
	}
}

// editTags returns a copy of a state's inputs or outputs, in which edit has changed the tags and the hidden markers.
// If those are secret and the key cannot be had, it changes nothing, since a state is valid in either form.
func (k *Keyring) editTags(ctx context.Context, family *markers.Family, stored map[string]any, edit func(*structpb.Struct)) map[string]any {
	picked := recorded.TagProperties(family, stored)
	properties, err := k.ForEngine(picked)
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
	changed, err := plugin.UnmarshalProperties(properties, losingNothing)
	if err != nil || k.encodeInto(ctx, edited, changed) != nil {
		return stored
	}
	return edited
}
