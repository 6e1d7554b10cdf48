package report

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file compares two stored forms of one resource or output.

// Unopened begins the stand-in for a secret that could not be decrypted. See [CompareStates].
const Unopened = "unopened:"

// CompareStates returns the properties in which two states of a resource differ. If one is nil, it returns the other's inputs.
//
// Two secrets count as equal if their ciphertexts are, so the caller should first put in the place of each a text that stands for its
// value. None of those is shown. known masks the secrets that are repeated in other values.
func CompareStates(old, next *records.State, known mask.Mask) []PropertyChange {
	var was, is records.State
	if old != nil {
		was = *old
	}
	if next != nil {
		is = *next
	}
	changes := compareValues(InInputs, nil, was.Inputs, is.Inputs, known)
	if old == nil || next == nil {
		return changes
	}
	// Most outputs only repeat an input.
	repeated := map[string]bool{}
	for _, change := range changes {
		repeated[change.Path+"\n"+string(change.Old)+"\n"+string(change.New)] = true
	}
	outputs := slices.DeleteFunc(compareValues(InOutputs, nil, was.Outputs, is.Outputs, known), func(change PropertyChange) bool {
		return repeated[change.Path+"\n"+string(change.Old)+"\n"+string(change.New)]
	})
	return slices.Concat(changes, outputs, compareValues(InOptions, nil, optionsOf(was), optionsOf(is), known))
}

// CompareOutputs is [CompareStates] for the two values of a stack output.
func CompareOutputs(name string, old, next any, known mask.Mask) []PropertyChange {
	return compareValues(InOutputs, resource.PropertyPath{name}, old, next, known)
}

// optionsOf returns the members of a state's JSON that a change of options alters, by their names there.
func optionsOf(state records.State) (options map[string]any) {
	state.URN, state.ID, state.Inputs, state.Outputs, state.PropertyDependencies = "", "", nil, nil, nil
	state.Created, state.Modified, state.SourcePosition, state.StackTrace = nil, nil, "", nil
	state.Dependencies = slices.Sorted(slices.Values(state.Dependencies))
	// The state has been decoded from JSON, so neither step can fail.
	encoded, _ := json.Marshal(state.ResourceV3)
	_ = json.Unmarshal(encoded, &options)
	return options
}

// compareValues returns the deepest places at which two values differ. It passes over a provider's internal properties.
func compareValues(in Section, path resource.PropertyPath, old, next any, known mask.Mask) (changes []PropertyChange) {
	if reflect.DeepEqual(old, next) {
		return nil
	}
	asObject := func(value any) (map[string]any, bool) {
		object, isObject := value.(map[string]any)
		return object, value == nil || isObject && !secrecy.IsSecret(value)
	}
	oldObject, wasObject := asObject(old)
	newObject, isObject := asObject(next)
	oldList, wasList := old.([]any)
	newList, isList := next.([]any)
	switch {
	case wasObject && isObject:
		names := slices.AppendSeq(slices.Collect(maps.Keys(oldObject)), maps.Keys(newObject))
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if !strings.HasPrefix(name, "__") {
				changes = append(changes, compareValues(in, append(slices.Clip(path), name), oldObject[name], newObject[name], known)...)
			}
		}
		return changes
	case wasList && isList && len(oldList) == len(newList):
		for i := range oldList {
			changes = append(changes, compareValues(in, append(slices.Clip(path), i), oldList[i], newList[i], known)...)
		}
		return changes
	}
	change := PropertyChange{In: in, Path: known.Conceal(path.String())}
	ciphertexts := (&records.Record{Value: []any{old, next}}).Ciphertexts()
	change.MayBeSame = secrecy.IsSecret(old) && secrecy.IsSecret(next) && slices.ContainsFunc(ciphertexts, func(text string) bool { return strings.HasPrefix(text, Unopened) })
	// A secret on either side hides both whole, since the other may have the same value in the clear.
	change.Old, change.New = shown(old, len(ciphertexts) > 0, known), shown(next, len(ciphertexts) > 0, known)
	return []PropertyChange{change}
}

func shown(value any, isSecret bool, known mask.Mask) json.RawMessage {
	if value == nil {
		return nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if isSecret || encoder.Encode(value) != nil || known.Finds(text.String()) {
		return json.RawMessage(`"` + mask.Placeholder + `"`)
	}
	return bytes.TrimSpace(text.Bytes())
}
