// Package secrecy answers questions about the secrets in a stack's stored state: where they are, whether they are
// encrypted, whether two secrets providers have the same key, and whether a text that Pulumi treats as plain, such as
// a resource's ID, gives one away. A [records.State] is one resource's entry in that state, as in `pulumi stack export`.
//
// It does no I/O, and must not know how secrets are encrypted or where states are stored. A function that needs a
// plaintext takes a [records.Decrypt] from its caller.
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

// Texts are the decrypted strings and numbers inside a resource's secrets, in no fixed order. They must not be printed.
type Texts []string

// Of decrypts the secrets among a state's inputs and outputs, and returns the texts inside them. It leaves out map keys,
// booleans, empty strings, and any secret that is not encrypted. After an error the texts are incomplete.
func Of(state *records.State, decrypt records.Decrypt) (texts Texts, err error) {
	err = texts.collect([]any{state.Inputs, state.Outputs}, false, decrypt)
	return texts, err
}

// collect walks a decoded JSON value and adds the texts that are inside a secret. secret says whether value itself is
// inside one.
func (t *Texts) collect(value any, secret bool, decrypt records.Decrypt) error {
	switch value := value.(type) {
	case map[string]any:
		if ciphertext, ok := value["ciphertext"].(string); ok && value[sig.Key] == sig.Secret {
			// Pulumi encrypts only the outermost secret. The "ciphertext" of one inside that is plain JSON.
			plaintext, err := ciphertext, error(nil)
			if !secret {
				plaintext, err = decrypt(ciphertext)
			}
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

// Finder returns a function that reports whether a text is or contains one of the secrets. It ignores letter case,
// since some clouds change the case of a name. It also finds the spellings that [mask.New] knows, such as URL-encoded
// and Base64. A secret that would match by chance (one of fewer than three bytes, "true" or "false") is found only
// where it is the whole text.
func (t Texts) Finder() func(text string) bool {
	var lowered []string
	for _, secret := range t {
		lowered = append(lowered, strings.ToLower(secret))
	}
	secrets := mask.New(slices.Concat(t, lowered))
	return func(text string) bool {
		lower := strings.ToLower(text)
		// The first test finds the short secrets that a mask leaves out. The second finds Base64 and URL escapes, which
		// no longer match once they are in lower case.
		return slices.Contains(lowered, lower) || secrets.Finds(text) || secrets.Finds(lower)
	}
}

// ShownID returns a state's ID as it may be printed. Pulumi never encrypts an ID, but a provider may build one from a
// secret input. The result is [mask.Placeholder] if the ID contains one of the state's own secrets, or if those cannot
// be decrypted to find out.
func ShownID(state *records.State, decrypt records.Decrypt) string {
	if texts, err := Of(state, decrypt); err != nil || texts.Finder()(string(state.ID)) {
		return mask.Placeholder
	}
	return string(state.ID)
}
