// Package secrecy tells whether a text that Pulumi treats as plain, such as an object's ID, gives away one of
// its resource's secrets.
package secrecy

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/plunge-iac/plunge/records"
)

// Hidden stands for a secret, as it does in Pulumi's own output.
const Hidden = "[secret]"

// shortest is the length below which a secret turns up inside other texts by chance.
const shortest = 3

// Texts are the strings and numbers inside some secrets, in lower case.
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
			*t = append(*t, strings.ToLower(value))
		}
	}
	return nil
}

// In reports whether text is or holds one of the secrets. Letter case is ignored, since some clouds change a name's.
func (t Texts) In(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(t, func(secret string) bool {
		return text == secret || len(secret) >= shortest && strings.Contains(text, secret)
	})
}

// ShownID returns a state's ID, or [Hidden] if it holds one of the state's secrets or those cannot be decrypted.
func ShownID(state *records.State, decrypt records.Decrypt) string {
	if texts, err := Of(state, decrypt); err != nil || texts.In(string(state.ID)) {
		return Hidden
	}
	return string(state.ID)
}
