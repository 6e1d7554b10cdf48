package environ

import (
	"encoding/json"
	"maps"
	"slices"
)

// overlayVariable lists, as JSON, what an overlay has changed, so that a descendant of the CLI can undo it.
const overlayVariable = "PLUNGE_INTERNAL_OVERLAY"

// Overlay holds changes to an environment that are meant for the Pulumi CLI alone, such as its temporary home. The CLI
// hands its environment on to plugins and programs, so plunge's stubs undo the changes again.
//
// A nil value unsets the variable.
type Overlay map[string]*string

// Set makes the overlay set a variable.
func (o Overlay) Set(name, value string) { o[name] = &value }

// Unset makes the overlay unset some variables.
func (o Overlay) Unset(names ...string) {
	for _, name := range names {
		o[name] = nil
	}
}

// change is a variable's value before and after an overlay. nil stands for unset.
type change struct {
	Was *string `json:"was"`
	Is  *string `json:"is"`
}

// WithOverlay returns the environment with the overlay's changes, and with a note of them for [Env.WithoutOverlay].
func (e Env) WithOverlay(o Overlay) (Env, error) {
	changes := map[string]change{}
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if was := e.valueOf(name); was != nil || o[name] != nil {
			changes[name] = change{Was: was, Is: o[name]}
			e = e.withValue(name, o[name])
		}
	}
	encoded, err := json.Marshal(changes)
	return e.With(overlayVariable, string(encoded)), err
}

// HasOverlay reports whether the environment is that of a CLI which plunge has started, or is inherited from one.
func (e Env) HasOverlay() bool { return e.valueOf(overlayVariable) != nil }

// WithoutOverlay undoes [Env.WithOverlay]. A variable that some process in between has changed keeps its new value.
func (e Env) WithoutOverlay() (Env, error) {
	encoded, ok := e.Lookup(overlayVariable)
	if !ok {
		return e, nil
	}
	var changes map[string]change
	err := json.Unmarshal([]byte(encoded), &changes)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if now, set := e.valueOf(name), changes[name].Is; now == set || now != nil && set != nil && *now == *set {
			e = e.withValue(name, changes[name].Was)
		}
	}
	return e.Without(overlayVariable), err
}

func (e Env) valueOf(name string) *string {
	if value, ok := e.Lookup(name); ok {
		return &value
	}
	return nil
}

func (e Env) withValue(name string, value *string) Env {
	if value == nil {
		return e.Without(name)
	}
	return e.With(name, *value)
}
