// Package mask finds a stack's secrets in what a provider has written, and hides them. In a message, [Mask.Conceal]
// replaces them with "[secret]". In properties that are about to be stored, [MakeSecret] marks them as Pulumi secrets.
//
// The caller supplies the plaintexts: this package does no I/O, and must not know how secrets are encrypted or where
// text is printed.
package mask

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
)

// Placeholder stands where a secret was, as it does in Pulumi's own output.
const Placeholder = "[secret]"

const (
	// minSecretLength is the length below which a secret is not masked, as in Pulumi. A shorter one would match by
	// chance, and the places where it matched would give it away.
	minSecretLength = 3
	// minPartLength is the same bound for one line of a longer secret, and for a secret's Base64.
	minPartLength = 8
)

// Mask hides a set of secrets. The zero value hides none.
type Mask struct{ replacer *strings.Replacer }

// New returns a mask for those plaintexts, in each spelling that a provider or a cloud is likely to quote them in.
// It leaves out those that would match by chance: any of fewer than three bytes, and "true" and "false".
func New(secrets []string) Mask {
	var texts []string
	for _, secret := range secrets {
		if len(secret) >= minSecretLength && !strings.EqualFold(secret, "true") && !strings.EqualFold(secret, "false") {
			texts = append(texts, spellings(secret)...)
		}
	}
	if len(texts) == 0 {
		return Mask{}
	}
	// The longest come first, since the replacer takes the first of those that match at one place.
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	// The placeholder is mapped to itself, so that masking a text a second time changes nothing.
	pairs := []string{Placeholder, Placeholder}
	for _, text := range slices.Compact(texts) {
		pairs = append(pairs, text, Placeholder)
	}
	return Mask{strings.NewReplacer(pairs...)}
}

// spellings returns a secret as it is, quoted, URL-encoded, in JSON, in Base64, and line by line.
func spellings(secret string) []string {
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	all := []string{secret, unquoted(strconv.Quote(secret)), url.QueryEscape(secret), url.PathEscape(secret)}
	for _, escapesHTML := range []bool{true, false} {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(escapesHTML)
		// A string always encodes.
		_ = encoder.Encode(secret)
		all = append(all, unquoted(strings.TrimSpace(quoted.String())))
	}
	// A message may be cut at a line's end, or have its lines indented. The first and last lines of a PEM key are no secret.
	for _, part := range append(strings.Split(secret, "\n"), base64.StdEncoding.EncodeToString([]byte(secret))) {
		if part = strings.TrimSpace(part); len(part) >= minPartLength && !strings.HasPrefix(part, "-----") {
			all = append(all, part)
		}
	}
	return all
}

// Conceal puts [Placeholder] in place of each secret in a text.
func (m Mask) Conceal(text string) string {
	if m.replacer == nil {
		return text
	}
	return m.replacer.Replace(text)
}

// Finds reports whether a text shows a secret.
func (m Mask) Finds(text string) bool { return m.Conceal(text) != text }

// SecretsIn returns, as text, the strings and the numbers in a provider's properties that are marked as secret, or are inside
// a value that is. It does not return map keys or booleans.
func SecretsIn(all ...*structpb.Struct) (secrets []string) {
	for _, properties := range all {
		secrets = appendSecrets(secrets, structpb.NewStructValue(properties), false)
	}
	return secrets
}

// TextsIn is like [SecretsIn] for a value that the caller knows to be secret, such as one that it has just decrypted.
// The strings and the numbers in it count as secrets whether or not they are marked.
func TextsIn(secret *structpb.Value) []string { return appendSecrets(nil, secret, true) }

func appendSecrets(secrets []string, value *structpb.Value, inSecret bool) []string {
	inSecret, value = inSecret || props.IsSecret(value), props.Unwrap(value)
	if text := value.GetStringValue(); inSecret && text != "" && !props.IsUnknown(value) {
		secrets = append(secrets, text)
	}
	if number, isNumber := value.GetKind().(*structpb.Value_NumberValue); inSecret && isNumber {
		secrets = append(secrets, numberTexts(number.NumberValue)...)
	}
	for name, inner := range value.GetStructValue().GetFields() {
		// Markers, the tags that name an object's stack and resource, are never secret, even inside secret tags: plunge
		// wrote them, and prints them in its reports. Pulumi's type signature and the Terraform bridge's list of
		// defaults are bookkeeping, and not the user's data.
		if !markers.IsKey(name) && name != sig.Key && name != props.DefaultsKey {
			secrets = appendSecrets(secrets, inner, inSecret)
		}
	}
	for _, inner := range value.GetListValue().GetValues() {
		secrets = appendSecrets(secrets, inner, inSecret)
	}
	return secrets
}

// numberTexts returns a number in digits, and also with an exponent if that is how Go prints it. Pulumi sends every number
// as a float, so a provider that is written in Go may quote 12345678 as 1.2345678e+07.
func numberTexts(number float64) []string {
	return slices.Compact([]string{strconv.FormatFloat(number, 'f', -1, 64), strconv.FormatFloat(number, 'g', -1, 64)})
}
