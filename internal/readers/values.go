package readers

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/plunge-iac/plunge/records"
)

// This file takes stored values apart, and finds one value in another.

// scalar is a string, a number or a boolean somewhere inside a stored value.
type scalar struct {
	text     string
	isSecret bool
}

// scalarsIn returns the scalars inside a stored value, without empty strings. isWhole is false if the value has a secret that could
// not be opened. decrypt may be nil.
func scalarsIn(value any, decrypt records.Decrypt) (all []scalar, isWhole bool) {
	isWhole = true
	var walk func(value any, isSecret bool)
	walk = func(value any, isSecret bool) {
		switch value := value.(type) {
		case map[string]any:
			if !isSecretValue(value) {
				for key, member := range value {
					if key != sig.Key {
						walk(member, isSecret)
					}
				}
			} else if inner, ok := openSecret(value, isSecret, decrypt); ok {
				walk(inner, true)
			} else {
				isWhole = false
			}
		case []any:
			for _, element := range value {
				walk(element, isSecret)
			}
		case float64:
			walk(strconv.FormatFloat(value, 'f', -1, 64), isSecret)
		case bool:
			walk(strconv.FormatBool(value), isSecret)
		case string:
			if value != "" {
				all = append(all, scalar{value, isSecret})
			}
		}
	}
	walk(value, false)
	return all, isWhole
}

func isSecretValue(value any) bool {
	object, _ := value.(map[string]any)
	return object[sig.Key] == sig.Secret
}

// openSecret returns what a stored secret holds. Pulumi encrypts only the outermost secret, so the "ciphertext" of a nested one is
// plain JSON.
func openSecret(secret map[string]any, isNested bool, decrypt records.Decrypt) (inner any, ok bool) {
	text, ok := secret["ciphertext"].(string)
	if !ok || !isNested && decrypt == nil {
		return nil, false
	}
	if !isNested {
		var err error
		if text, err = decrypt(text); err != nil {
			return nil, false
		}
	}
	err := json.Unmarshal([]byte(text), &inner)
	return inner, err == nil
}

// holds reports whether text is part, or has it between characters that cannot continue a name. So a policy holds the ARN of a
// bucket "logs", and the ARN of a bucket "logs-old" does not.
func holds(text, part string) bool {
	continuesName := func(i int) bool {
		if i < 0 || i >= len(text) {
			return false
		}
		c := text[i]
		return c == '-' || c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	}
	for from := 0; from < len(text); {
		i := strings.Index(text[from:], part)
		if i < 0 {
			break
		}
		if from += i + 1; !continuesName(from-2) && !continuesName(from-1+len(part)) {
			return true
		}
	}
	return false
}

// digest stands for a value that has come from a stack.
func digest(stack records.Stack, text string) string {
	sum := sha256.Sum256([]byte(stack.String() + "\x00" + text))
	return hex.EncodeToString(sum[:16])
}
