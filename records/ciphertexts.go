package records

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
)

// KeyChange is in a stack's secrets record while its secrets are being moved to a new key. Records cannot all be rewritten at
// once, so the one write that names the new key also says what each old ciphertext has become. A reader applies that to the
// records which have yet to be rewritten, and so sees the whole stack under the new key.
type KeyChange struct {
	// From is the secrets provider that the stack had before.
	From *apitype.SecretsProvidersV1 `json:"from"`
	// Ciphertexts has each new ciphertext, by a digest of the old one.
	Ciphertexts map[string]string `json:"ciphertexts"`
}

func digestOf(ciphertext string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(ciphertext)))
}

// NewKeyChange returns the change from a secrets provider. replacements has each new ciphertext by the old one.
func NewKeyChange(from *apitype.SecretsProvidersV1, replacements map[string]string) *KeyChange {
	change := &KeyChange{From: from, Ciphertexts: make(map[string]string, len(replacements))}
	for old, replacement := range replacements {
		change.Ciphertexts[digestOf(old)] = replacement
	}
	return change
}

// Apply returns a record with its secrets under the new key. Either may be nil.
func (k *KeyChange) Apply(record *Record) *Record {
	if k == nil {
		return record
	}
	return record.WithCiphertexts(func(ciphertext string) string {
		if replacement, isOld := k.Ciphertexts[digestOf(ciphertext)]; isOld {
			return replacement
		}
		return ciphertext
	})
}

// Ciphertexts lists the encrypted secrets in a record, in no fixed order.
func (r *Record) Ciphertexts() (all []string) {
	r.WithCiphertexts(func(ciphertext string) string {
		all = append(all, ciphertext)
		return ciphertext
	})
	return all
}

// HasSecret reports whether a stored value has an encrypted secret anywhere in it.
func HasSecret(value any) (found bool) {
	replaceIn(value, func(ciphertext string) string {
		found = true
		return ciphertext
	})
	return found
}

// WithCiphertexts returns a copy of the record in which each ciphertext is what replace makes of it. It returns nil for nil.
func (r *Record) WithCiphertexts(replace func(ciphertext string) string) *Record {
	if r == nil {
		return nil
	}
	inState := func(state *State) *State {
		replaced := *state
		replaced.Inputs, _ = replaceIn(state.Inputs, replace).(map[string]any)
		replaced.Outputs, _ = replaceIn(state.Outputs, replace).(map[string]any)
		replaced.ReplacementTrigger = replaceIn(state.ReplacementTrigger, replace)
		return &replaced
	}
	replaced := *r
	replaced.States, replaced.Pending, replaced.Config = slices.Clone(r.States), slices.Clone(r.Pending), maps.Clone(r.Config)
	for i, state := range r.States {
		replaced.States[i] = inState(state)
	}
	for i, operation := range r.Pending {
		replaced.Pending[i].Resource = inState(operation.Resource)
	}
	for key, setting := range r.Config {
		replaced.Config[key] = replaceInSetting(setting, replace)
	}
	replaced.Value = replaceIn(r.Value, replace)
	return &replaced
}

func replaceIn(value any, replace func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		replaced := maps.Clone(value)
		if ciphertext := ciphertextOf(value); ciphertext != "" {
			replaced["ciphertext"] = replace(ciphertext)
			return replaced
		}
		for name, member := range value {
			replaced[name] = replaceIn(member, replace)
		}
		return replaced
	case []any:
		replaced := slices.Clone(value)
		for i, element := range value {
			replaced[i] = replaceIn(element, replace)
		}
		return replaced
	}
	return value
}

func replaceInSetting(setting apitype.ConfigValue, replace func(string) string) apitype.ConfigValue {
	switch {
	case !setting.Secret:
	case !setting.Object:
		setting.String = replace(setting.String)
	default:
		// An object that cannot be read has no ciphertext that anyone could use.
		ciphertexts, _ := config.NewSecureObjectValue(setting.String).SecureValues(config.NopDecrypter)
		for _, ciphertext := range ciphertexts {
			setting.String = strings.ReplaceAll(setting.String, `"`+ciphertext+`"`, `"`+replace(ciphertext)+`"`)
		}
	}
	return setting
}
