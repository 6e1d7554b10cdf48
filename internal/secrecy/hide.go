package secrecy

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/plunge-iac/plunge/records"
)

// HideLike returns a copy of old in which each value is encrypted that next, which replaces it, has as a secret. It returns old
// itself if there is no such value, or next is nil. An input that is secret also hides the output of its name, as in Pulumi.
func HideLike(old, next *records.Record, encrypt func(plaintext string) (string, error)) (*records.Record, error) {
	if next == nil {
		return old, nil
	}
	h := hider{encrypt: encrypt}
	hidden := *old
	hidden.Value, hidden.States = h.hide(old.Value, next.Value), slices.Clone(old.States)
	for i, was := range old.States {
		state := *was
		for _, is := range statesIn(next) {
			declared := map[string]any{}
			for _, name := range is.AdditionalSecretOutputs {
				declared[string(name)] = map[string]any{sig.Key: sig.Secret}
			}
			state.Inputs, _ = h.hide(state.Inputs, is.Inputs).(map[string]any)
			for _, like := range []map[string]any{is.Inputs, is.Outputs, declared} {
				state.Outputs, _ = h.hide(state.Outputs, like).(map[string]any)
			}
		}
		hidden.States[i] = &state
	}
	if !h.hasHidden {
		return old, h.err
	}
	return &hidden, h.err
}

// WouldHide reports whether [HideLike] would encrypt a value. Either record may be nil.
func WouldHide(old, next *records.Record) bool {
	if old == nil {
		return false
	}
	hidden, _ := HideLike(old, next, func(string) (string, error) { return "", nil })
	return hidden != old
}

type hider struct {
	encrypt   func(string) (string, error)
	hasHidden bool
	err       error
}

// IsSecret reports whether a stored value is a secret as a whole.
func IsSecret(value any) bool {
	object, _ := value.(map[string]any)
	return object[sig.Key] == sig.Secret
}

// hide returns was, or a copy of it, with a secret wherever like has one.
func (h *hider) hide(was, like any) any {
	if !hidesMore(was, like) || h.err != nil {
		return was
	}
	wasObject, isObject := was.(map[string]any)
	wasList, isList := was.([]any)
	switch {
	case IsSecret(like):
	case isObject:
		hidden := maps.Clone(wasObject)
		likeObject, _ := like.(map[string]any)
		for name, member := range wasObject {
			hidden[name] = h.hide(member, likeObject[name])
		}
		return hidden
	case isList:
		hidden := slices.Clone(wasList)
		likeList, _ := like.([]any)
		for i := range min(len(wasList), len(likeList)) {
			hidden[i] = h.hide(wasList[i], likeList[i])
		}
		return hidden
	default:
		return was
	}
	return h.hideWhole(was)
}

// hideWhole makes a secret of a value. Pulumi does not store one ciphertext inside another, so a value that has secrets in it
// already has each of its other parts made one.
func (h *hider) hideWhole(value any) any {
	if IsSecret(value) || value == nil {
		return value
	}
	if len((&records.Record{Value: value}).Ciphertexts()) > 0 {
		switch value := value.(type) {
		case map[string]any:
			hidden := maps.Clone(value)
			for name, member := range value {
				hidden[name] = h.hideWhole(member)
			}
			return hidden
		case []any:
			hidden := slices.Clone(value)
			for i, element := range value {
				hidden[i] = h.hideWhole(element)
			}
			return hidden
		}
	}
	plaintext, err := json.Marshal(value)
	var ciphertext string
	if err == nil {
		ciphertext, err = h.encrypt(string(plaintext))
	}
	if h.hasHidden = true; err != nil {
		h.err = err
	}
	return map[string]any{sig.Key: sig.Secret, "ciphertext": ciphertext}
}
