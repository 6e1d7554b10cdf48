package environ

import (
	"encoding/json"
	"maps"
	"slices"
)

// overlayVariable names the variable that lists, as JSON, what an overlay has changed, so that a descendant of the Pulumi
// CLI can undo it.
const overlayVariable = "PLUNGE_INTERNAL_OVERLAY"

// Overlay holds changes to an environment that are meant for the Pulumi CLI alone, such as a temporary PULUMI_HOME and
// the URL and token of plunge's backend. The CLI hands its environment on to plugins and programs, which should see the
// user's own values. So plunge has the CLI start a stub, which is the plunge binary under a plugin's name. The stub
// undoes the changes before it starts the real plugin.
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

// WithOverlay returns the environment with the overlay's changes, and with one more variable that lists them for
// [Env.WithoutOverlay]. Overlays do not nest: the list replaces any earlier one, so undo an inherited overlay first.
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
// If the list of changes is damaged, it returns an error and an environment that has lost the list but may still hold the
// overlay's values.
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
