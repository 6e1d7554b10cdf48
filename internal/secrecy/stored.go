package secrecy

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Each calls visit for every secret in the states' inputs, outputs and replacement triggers, in no fixed order within
// a state. It does not look inside a secret.
//
// Pulumi stores a secret as a JSON object with a signature and either "ciphertext" or, in an export with
// --show-secrets, "plaintext". visit is given that object itself, so a change to it changes the state.
func Each(states []*records.State, visit func(state *records.State, secret map[string]any)) {
	for _, state := range states {
		var walk func(value any)
		walk = func(value any) {
			switch value := value.(type) {
			case map[string]any:
				if value[sig.Key] == sig.Secret {
					visit(state, value)
					return
				}
				for _, member := range value {
					walk(member)
				}
			case []any:
				for _, element := range value {
					walk(element)
				}
			}
		}
		walk([]any{state.Inputs, state.Outputs, state.ReplacementTrigger})
	}
}

// isInClear reports whether a secret's JSON object shows its content: under "plaintext", as an export with
// --show-secrets has it, or under "value", as Pulumi sends a secret to a provider.
func isInClear(secret map[string]any) bool {
	return secret["plaintext"] != nil || secret["value"] != nil
}

// Count returns how many secrets in the states are encrypted, and how many are not.
func Count(states []*records.State) (encrypted, inClear int) {
	Each(states, func(_ *records.State, secret map[string]any) {
		if isInClear(secret) {
			inClear++
		} else {
			encrypted++
		}
	})
	return encrypted, inClear
}

// CheckEncrypted returns a refusal if any secret in the states is not encrypted, and names the last resource that has
// one. Callers use it before they store states that come from the Pulumi CLI or from a file.
func CheckEncrypted(states []*records.State) (err error) {
	Each(states, func(state *records.State, secret map[string]any) {
		if isInClear(secret) {
			err = refusal.New(refusal.SecretsMismatch, "the state has a secret that is not encrypted").About(string(state.URN)).
				WithFix("Export the state again without --show-secrets.")
		}
	})
	return err
}

// CiphertextsIn returns the ciphertexts in the records' states, pending operations and stack outputs, sorted and without
// repeats. It leaves out configuration. When a stack's secrets provider is lost, a replacement is tried on these.
func CiphertextsIn(all []*records.Record) []string {
	var states []*records.State
	for _, record := range all {
		states = append(states, StatesOf(record)...)
	}
	found := map[string]bool{}
	Each(states, func(_ *records.State, secret map[string]any) {
		if ciphertext, ok := secret["ciphertext"].(string); ok {
			found[ciphertext] = true
		}
	})
	return slices.Sorted(maps.Keys(found))
}

// RefusePulumiCloudSecrets returns the refusal for Pulumi's "service" secrets provider, with which the backend does the
// encrypting, as Pulumi Cloud does. plunge has no key of its own to offer, and the CLI would write the address of
// plunge's temporary backend into the state as the place to decrypt.
func RefusePulumiCloudSecrets() error {
	return refusal.New(refusal.UnsupportedOnRecords, "plunge cannot keep secrets for a stack, as Pulumi Cloud does").
		WithFix("Use a passphrase or a cloud key. For a stack in Pulumi Cloud, run `pulumi stack change-secrets-provider passphrase` there\n" +
			"and export it again; or export it with --show-secrets, and give that to `plunge stack adopt --file`.")
}

// HidesMore reports whether next, which replaces a resource's record old, may have made a secret of a value that old has in the
// clear. That is so if it has a secret where old has another value, or simply more secrets. Either record may be nil.
func HidesMore(old, next *records.Record) bool {
	if old == nil || next == nil {
		return false
	}
	var most int
	for _, was := range statesIn(old) {
		count, _ := Count([]*records.State{was})
		most = max(most, count)
	}
	return slices.ContainsFunc(statesIn(next), func(is *records.State) bool {
		count, _ := Count([]*records.State{is})
		return count > 0 && slices.ContainsFunc(statesIn(old), func(was *records.State) bool {
			return count > most || hidesMore(was.Inputs, is.Inputs) || hidesMore(was.Outputs, is.Outputs)
		})
	})
}

// StatesOf returns states that have all of a record's secrets, apart from those of a configuration. A stack output is a record's
// Value, and is wrapped in a made-up state.
func StatesOf(record *records.Record) []*records.State {
	return append(statesIn(record), &records.State{ResourceV3: apitype.ResourceV3{Outputs: map[string]any{record.Name: record.Value}}})
}

// statesIn returns a record's states, and those of its pending operations.
func statesIn(record *records.Record) []*records.State {
	states := slices.Clone(record.States)
	for _, operation := range record.Pending {
		states = append(states, operation.Resource)
	}
	return states
}

// hidesMore reports whether is has a secret at a place where was has a value in the clear.
func hidesMore(was, is any) bool {
	wasObject, _ := was.(map[string]any)
	if was == nil || wasObject[sig.Key] == sig.Secret {
		return false
	}
	switch is := is.(type) {
	case map[string]any:
		for name, value := range is {
			if hidesMore(wasObject[name], value) {
				return true
			}
		}
		return is[sig.Key] == sig.Secret
	case []any:
		wasList, _ := was.([]any)
		for i := range min(len(wasList), len(is)) {
			if hidesMore(wasList[i], is[i]) {
				return true
			}
		}
	}
	return false
}
