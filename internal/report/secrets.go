package report

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
)

// Secrets are plaintexts, the longest first. A provider may repeat one in another property, or in an error.
type Secrets []string

const masked = "[secret]"

// SecretsIn gathers the texts that are secrets, or are inside one.
func SecretsIn(all ...*structpb.Struct) (secrets Secrets) {
	// A shorter one would match by chance, and give itself away by what it hid.
	const shortest = 4
	var gather func(value *structpb.Value, secret bool)
	gather = func(value *structpb.Value, secret bool) {
		secret, value = secret || props.IsSecret(value), props.Unwrap(value)
		if text := value.GetStringValue(); secret && len(text) >= shortest {
			secrets = append(secrets, text)
		}
		for name, inner := range value.GetStructValue().GetFields() {
			// plunge has put the markers there, and they are in every report.
			if !markers.IsKey(name) {
				gather(inner, secret)
			}
		}
		for _, inner := range value.GetListValue().GetValues() {
			gather(inner, secret)
		}
	}
	for _, properties := range all {
		gather(structpb.NewStructValue(properties), false)
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(secrets)
}

// Conceal masks each of them in a text.
func (s Secrets) Conceal(text string) string {
	var pairs []string
	for _, secret := range s {
		quoted := spell(structpb.NewStringValue(secret))
		pairs = append(pairs, secret, masked, string(quoted[1:len(quoted)-1]), masked)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (s Secrets) in(value *structpb.Value) bool {
	text := string(spell(value))
	return s.Conceal(text) != text
}
