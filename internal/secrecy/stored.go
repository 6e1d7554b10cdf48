package secrecy

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file finds the secrets in stored states. Each is a JSON object that has either a ciphertext or, in an export
// with --show-secrets, its plain value.

// Each calls visit with the JSON object of each secret in the states.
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

// CheckEncrypted keeps a secret in the clear out of the store, whatever the CLI sends.
func CheckEncrypted(states []*records.State) (err error) {
	Each(states, func(state *records.State, secret map[string]any) {
		if isInClear(secret) {
			err = refusal.New(refusal.SecretsMismatch, "a state holds a secret that is not encrypted").About(string(state.URN)).
				WithFix("Export the state again without --show-secrets.")
		}
	})
	return err
}

// CiphertextsIn lists the encrypted secrets in the resources and the outputs that records hold.
func CiphertextsIn(all []*records.Record) []string {
	var states []*records.State
	for _, record := range all {
		states = append(states, record.States...)
		for _, operation := range record.Pending {
			states = append(states, operation.Resource)
		}
		states = append(states, &records.State{ResourceV3: apitype.ResourceV3{Outputs: map[string]any{record.Name: record.Value}}})
	}
	found := map[string]bool{}
	Each(states, func(_ *records.State, secret map[string]any) {
		if ciphertext, ok := secret["ciphertext"].(string); ok {
			found[ciphertext] = true
		}
	})
	return slices.Sorted(maps.Keys(found))
}

// RefuseServiceKey refuses Pulumi Cloud as a secrets provider: the CLI would write our address into the state.
func RefuseServiceKey() error {
	return refusal.New(refusal.UnsupportedOnRecords, "plunge cannot keep secrets for a stack, as Pulumi Cloud does").
		WithFix("Use a passphrase or a cloud key. For a stack in Pulumi Cloud, run `pulumi stack change-secrets-provider passphrase` there\n" +
			"and export it again; or export it with --show-secrets, and give that to `plunge stack adopt --file`.")
}
