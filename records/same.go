package records

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
)

// Decrypt returns the plaintext of one of the stack's secrets.
type Decrypt func(ciphertext string) (string, error)

// Same reports whether two records are equal in all that matters, so that b need not be written over a. It ignores
// claims, revisions, editions, the IDs of renames, new ciphertext for the same plaintext, the time of modification, source
// positions, the order of dependencies, and a state's empty lists. A secret that cannot be decrypted counts as changed.
func Same(a, b *Record, decrypt Decrypt) bool {
	if a == nil || b == nil {
		return a == b
	}
	c := comparer{decrypt}
	rest := func(r Record) Record {
		r.Revision, r.Edition, r.Claim, r.MoveID, r.MovesIn = "", "", nil, "", nil
		r.Format, r.WriteID, r.States, r.Pending, r.Value, r.Config = 0, "", nil, nil, nil, nil
		return r
	}
	return len(a.States) == len(b.States) && len(a.Pending) == len(b.Pending) && sameJSON(rest(*a), rest(*b)) &&
		slices.EqualFunc(a.States, b.States, c.states) &&
		slices.EqualFunc(a.Pending, b.Pending, func(x, y Operation) bool {
			return x.Type == y.Type && c.states(x.Resource, y.Resource)
		}) &&
		c.values(a.Value, b.Value) &&
		maps.EqualFunc(a.Config, b.Config, c.settings)
}

type comparer struct{ decrypt Decrypt }

func (c comparer) states(a, b *State) bool {
	return a == b || sameJSON(withoutValues(*a), withoutValues(*b)) &&
		maps.EqualFunc(a.Inputs, b.Inputs, c.values) &&
		maps.EqualFunc(a.Outputs, b.Outputs, c.values) &&
		c.values(a.ReplacementTrigger, b.ReplacementTrigger)
}

// withoutValues returns the part of a state that can be compared as JSON. It drops the properties, which may hold
// secrets, and what [Same] ignores, and it sorts the lists.
func withoutValues(s State) State {
	s.Inputs, s.Outputs, s.ReplacementTrigger = nil, nil, nil
	s.Modified, s.SourcePosition, s.StackTrace = nil, "", nil
	s.Dependencies = slices.Sorted(slices.Values(s.Dependencies))
	s.AdditionalSecretOutputs = slices.Sorted(slices.Values(s.AdditionalSecretOutputs))
	byProperty := map[resource.PropertyKey][]resource.URN{}
	for key, urns := range s.PropertyDependencies {
		if len(urns) > 0 {
			byProperty[key] = slices.Sorted(slices.Values(urns))
		}
	}
	s.PropertyDependencies = byProperty
	return s
}

func (c comparer) values(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		if x, y := ciphertextOf(a), ciphertextOf(b); x != "" && y != "" {
			return c.ciphertexts(x, y)
		}
		return ok && maps.EqualFunc(a, b, c.values)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, c.values)
	default:
		return reflect.DeepEqual(a, b)
	}
}

func ciphertextOf(value map[string]any) string {
	if value[sig.Key] != sig.Secret {
		return ""
	}
	ciphertext, _ := value["ciphertext"].(string)
	return ciphertext
}

func (c comparer) ciphertexts(a, b string) bool {
	if a == b {
		return true
	}
	x, errX := c.decrypt(a)
	y, errY := c.decrypt(b)
	return errX == nil && errY == nil && x == y
}

func (c comparer) settings(a, b apitype.ConfigValue) bool {
	switch {
	case a == b:
		return true
	case !a.Secret || !b.Secret || a.Object != b.Object:
		return false
	case !a.Object:
		return c.ciphertexts(a.String, b.String)
	}
	var x, y any
	return json.Unmarshal([]byte(a.String), &x) == nil && json.Unmarshal([]byte(b.String), &y) == nil &&
		c.values(asStateValue(x), asStateValue(y))
}

// asStateValue rewrites the secrets in a configuration object, {"secure": ciphertext}, in the form that a state has
// them.
func asStateValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		if ciphertext, ok := value["secure"].(string); ok && len(value) == 1 {
			return map[string]any{sig.Key: sig.Secret, "ciphertext": ciphertext}
		}
		for key := range value {
			value[key] = asStateValue(value[key])
		}
	case []any:
		for i := range value {
			value[i] = asStateValue(value[i])
		}
	}
	return value
}

func sameJSON[T any](a, b T) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}
