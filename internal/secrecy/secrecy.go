// Package secrecy tells whether a text that Pulumi treats as plain, such as an object's ID, gives away one of
// its resource's secrets.
package secrecy

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/records"
)

// Texts are the strings and numbers inside some secrets.
type Texts []string

// Of decrypts the secrets among a state's inputs and outputs.
func Of(state *records.State, decrypt records.Decrypt) (texts Texts, err error) {
	err = texts.collect([]any{state.Inputs, state.Outputs}, false, decrypt)
	return texts, err
}

func (t *Texts) collect(value any, secret bool, decrypt records.Decrypt) error {
	switch value := value.(type) {
	case map[string]any:
		if ciphertext, ok := value["ciphertext"].(string); ok && value[sig.Key] == sig.Secret {
			plaintext, err := decrypt(ciphertext)
			var inner any
			if err == nil {
				err = json.Unmarshal([]byte(plaintext), &inner)
			}
			if err != nil {
				return err
			}
			return t.collect(inner, true, decrypt)
		}
		for _, member := range value {
			if err := t.collect(member, secret, decrypt); err != nil {
				return err
			}
		}
	case []any:
		for _, element := range value {
			if err := t.collect(element, secret, decrypt); err != nil {
				return err
			}
		}
	case float64:
		return t.collect(strconv.FormatFloat(value, 'f', -1, 64), secret, decrypt)
	case string:
		if secret && value != "" {
			*t = append(*t, value)
		}
	}
	return nil
}

// Finder returns a function that reports whether a text is or holds one of the secrets. It ignores letter case,
// since some clouds change a name's.
func (t Texts) Finder() func(text string) bool {
	var lowered []string
	for _, secret := range t {
		lowered = append(lowered, strings.ToLower(secret))
	}
	secrets := mask.New(slices.Concat(t, lowered))
	return func(text string) bool {
		lower := strings.ToLower(text)
		return slices.Contains(lowered, lower) || secrets.Finds(text) || secrets.Finds(lower)
	}
}

// ShownID returns a state's ID, or [mask.Placeholder] if it holds one of the state's secrets or those cannot be decrypted.
func ShownID(state *records.State, decrypt records.Decrypt) string {
	if texts, err := Of(state, decrypt); err != nil || texts.Finder()(string(state.ID)) {
		return mask.Placeholder
	}
	return string(state.ID)
}
