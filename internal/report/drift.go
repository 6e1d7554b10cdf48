package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
)

// Sides are a resource's properties as recorded and as live, with their secrets decrypted but still inside
// Pulumi's secret wrapper, so that they can be told from plain values.
type Sides struct{ Recorded, Live *structpb.Struct }

// Comparison holds a resource's stored state beside what its provider's Read has returned.
type Comparison struct {
	Inputs, Outputs Sides
	// Ignored is the resource's ignoreChanges, and SecretOutputs its additionalSecretOutputs.
	Ignored       []string
	SecretOutputs []resource.PropertyKey
	// Secrets recognises the stack's secrets where one is repeated in a plain value or a path. Only Drift uses it.
	Secrets mask.Mask
}

// Differs reports whether any input or output differs, apart from the markers. Only the provider's Diff can say whether
// a difference is drift.
func (c Comparison) Differs() bool {
	return len(c.Inputs.unmarked().changesAt(nil))+len(c.Outputs.unmarked().changesAt(nil)) > 0
}

// unmarked returns a copy without the markers. They are audited separately, and an import records inputs that lack
// them.
func (s Sides) unmarked() Sides {
	s = Sides{proto.CloneOf(s.Recorded), proto.CloneOf(s.Live)}
	markers.Rewrite(s.Recorded, nil)
	markers.Rewrite(s.Live, nil)
	return s
}

// Drift returns what a refresh would show, given the provider's diff from the live object to the recorded inputs.
func (c Comparison) Drift(diff *rpc.DiffResponse) (drift []Property) {
	c.Inputs, c.Outputs = c.Inputs.unmarked(), c.Outputs.unmarked()
	add := func(sides Sides, changed []resource.PropertyPath) {
		for _, path := range changed {
			drift = append(drift, c.describe(sides, path))
		}
	}
	switch diff.Changes {
	case rpc.DiffResponse_DIFF_UNKNOWN:
		add(c.Inputs, slices.DeleteFunc(c.Inputs.changesAt(nil), c.ignores))
	case rpc.DiffResponse_DIFF_SOME:
		for _, named := range pathsOf(diff) {
			add(c.locate(named))
		}
	}
	slices.SortStableFunc(drift, func(a, b Property) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(drift, func(a, b Property) bool { return a.Path == b.Path })
}

// pathsOf returns the property paths that a diff names. If it names none, the result is the empty path, which stands
// for all properties.
func pathsOf(diff *rpc.DiffResponse) (paths []resource.PropertyPath) {
	for _, text := range slices.Sorted(maps.Keys(diff.DetailedDiff)) {
		// A path that cannot be parsed becomes the empty path too.
		path, _ := resource.ParsePropertyPath(text)
		paths = append(paths, path)
	}
	if len(paths) == 0 {
		for _, name := range slices.Concat(diff.Diffs, diff.Replaces) {
			paths = append(paths, resource.PropertyPath{name})
		}
	}
	if len(paths) == 0 {
		return []resource.PropertyPath{nil}
	}
	return paths
}

// locate returns the differences at a path that a provider's diff names. If there are none it tries the path's parents,
// since a provider may number a set's members in its own way. If the whole top-level property is as recorded, the
// provider has only reformatted it, and nothing is returned. If no input or output has that name at all, every property
// is compared instead.
func (c Comparison) locate(named resource.PropertyPath) (Sides, []resource.PropertyPath) {
	for depth := len(named); ; depth-- {
		for _, sides := range []Sides{c.Inputs, c.Outputs} {
			if changed := slices.DeleteFunc(sides.changesAt(named[:depth]), c.ignores); len(changed) > 0 {
				return sides, changed
			}
		}
		if depth <= 1 && (depth == 0 || slices.ContainsFunc(c.valuesAt(named[:1]), func(value *structpb.Value) bool { return value != nil })) {
			return Sides{}, nil
		}
	}
}

func (c Comparison) ignores(path resource.PropertyPath) bool {
	return slices.ContainsFunc(c.Ignored, func(rule string) bool {
		ignored, err := resource.ParsePropertyPath(rule)
		return err == nil && ignored.Contains(path)
	})
}

// valuesAt returns the recorded and the live input and output at a path.
func (c Comparison) valuesAt(path resource.PropertyPath) []*structpb.Value {
	return []*structpb.Value{valueAt(c.Inputs.Recorded, path), valueAt(c.Inputs.Live, path), valueAt(c.Outputs.Recorded, path), valueAt(c.Outputs.Live, path)}
}

// describe returns a changed property for the report. If it is a secret on any side, the values are left out, and the
// path stops at the secret.
func (c Comparison) describe(sides Sides, path resource.PropertyPath) Property {
	for depth := 1; depth <= len(path); depth++ {
		// One secret in a list hides the whole list, since its members may have changed places.
		secret := func(value *structpb.Value) bool {
			return props.IsSecret(value) || (depth == len(path) || value.GetListValue() != nil) && props.HasSecret(value)
		}
		name, _ := path[0].(string)
		if slices.ContainsFunc(c.valuesAt(path[:depth]), secret) || slices.Contains(c.SecretOutputs, resource.PropertyKey(name)) {
			return Property{Path: c.Secrets.Conceal(path[:depth].String()), Secret: true}
		}
	}
	recorded, live := valueAt(sides.Recorded, path), valueAt(sides.Live, path)
	if c.Secrets.Finds(string(toJSON(recorded))) || c.Secrets.Finds(string(toJSON(live))) {
		return Property{Path: c.Secrets.Conceal(path.String()), Secret: true}
	}
	return Property{Path: c.Secrets.Conceal(path.String()), Recorded: toJSON(recorded), Live: toJSON(live)}
}

func toJSON(value *structpb.Value) json.RawMessage {
	if props.IsAbsent(value) {
		return nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	// AsInterface gives only what JSON can hold.
	_ = encoder.Encode(value.AsInterface())
	return bytes.TrimSpace(text.Bytes())
}

// valueAt returns the value at a path, still wrapped if it is a secret, or nil.
func valueAt(properties *structpb.Struct, path resource.PropertyPath) *structpb.Value {
	value := structpb.NewStructValue(properties)
	for _, step := range path {
		items := props.Unwrap(value).GetListValue().GetValues()
		if name, ok := step.(string); ok {
			value = props.Object(value).GetFields()[name]
		} else if index, ok := step.(int); ok && index >= 0 && index < len(items) {
			value = items[index]
		} else {
			return nil
		}
	}
	return value
}

func (s Sides) changesAt(path resource.PropertyPath) []resource.PropertyPath {
	return changes(path, valueAt(s.Recorded, path), valueAt(s.Live, path))
}

// changes returns the deepest paths at which two values differ. An empty map or list equals an absent one, and a
// provider's internal properties are ignored.
func changes(path resource.PropertyPath, a, b *structpb.Value) (changed []resource.PropertyPath) {
	a, b = props.Unwrap(a), props.Unwrap(b)
	below := func(step any, a, b *structpb.Value) {
		changed = append(changed, changes(append(slices.Clone(path), step), a, b)...)
	}
	isMap := func(value *structpb.Value) bool { return props.Object(value) != nil || props.IsAbsent(value) }
	isList := func(value *structpb.Value) bool { return value.GetListValue() != nil || props.IsAbsent(value) }
	switch x, y := a.GetListValue().GetValues(), b.GetListValue().GetValues(); {
	case isMap(a) && isMap(b):
		x, y := props.Object(a).GetFields(), props.Object(b).GetFields()
		for _, name := range props.Names(props.Object(a), props.Object(b)) {
			if name != props.DefaultsKey && (len(path) > 0 || !strings.HasPrefix(name, "__")) {
				below(name, x[name], y[name])
			}
		}
	case isList(a) && isList(b) && len(x) == len(y):
		for i := range x {
			below(i, x[i], y[i])
		}
	case !proto.Equal(a, b):
		return []resource.PropertyPath{path}
	}
	return changed
}
