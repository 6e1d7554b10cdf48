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

// This file reads and moves the markers in stored states. Markers are the tags or labels by which plunge writes on a cloud
// object which stack and resource own it. The code is in this package because a resource's tags may be a secret.

// MarkersOf returns the markers in a state's outputs, which are those that the provider last saw on its object.
// As with [Keyring.MarkersIn], the state's type must be one for which [markers.InFamily] is true.
func (k *Keyring) MarkersOf(state *records.State) markers.Tags {
	return k.MarkersIn(state.Type, state.Outputs)
}

// MarkersIn returns the markers in a state's inputs or outputs, whether they are among the tags or hidden. It decrypts only
// the properties that may hold tags, and returns no markers if one of those cannot be decrypted.
// The type must be one for which [markers.InFamily] is true: it panics for a provider whose objects plunge does not mark.
func (k *Keyring) MarkersIn(resourceType tokens.Type, stored map[string]any) markers.Tags {
	family := markers.FamilyOf(resourceType)
	properties, _ := k.Plain(recorded.TagProperties(family, stored))
	markers.Reveal(properties)
	_, tags := family.Find(properties)
	return tags
}

// HideMarkers returns a state as the engine is to see it: with its markers in [markers.HiddenKey] and not among its tags,
// where the program would find them. It does not change the state that it is given.
//
// Plain tags that hold nothing but markers are removed altogether. Set keepEmptyTags if the program gave an empty set of
// tags, so that it sees an empty set again. Secret tags stay a secret, even if that leaves them empty.
func (k *Keyring) HideMarkers(ctx context.Context, state *records.State, keepEmptyTags bool) *records.State {
	if !markers.InFamily(state.Type) {
		return state
	}
	family, copied := markers.FamilyOf(state.Type), *state
	hide := func(properties *structpb.Struct) { family.Hide(properties, keepEmptyTags) }
	copied.Inputs, copied.Outputs = k.editTags(ctx, family, state.Inputs, hide), k.editTags(ctx, family, state.Outputs, hide)
	return &copied
}

// RevealMarkers undoes [Keyring.HideMarkers], in place, for states that have just come from the engine. It skips a nil state.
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

// editTags returns a state's inputs or outputs after edit has changed the tags and the hidden markers. It never changes
// stored. If decrypting or encrypting fails, it returns stored as it is. That loses nothing, since the markers are then
// still in one of their two places, and [Keyring.MarkersIn] looks in both.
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
	// Only the properties that edit has changed or added are encoded again, so that the others keep their ciphertext.
	for name := range picked {
		if after := properties.Fields[name]; after == nil {
			delete(edited, name)
		} else if proto.Equal(after, before.Fields[name]) {
			delete(properties.Fields, name)
		}
	}
	changed, err := plugin.UnmarshalProperties(properties, lossless)
	if err != nil || k.encodeInto(ctx, edited, changed) != nil {
		return stored
	}
	return edited
}
