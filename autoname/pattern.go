package autoname

import (
	"encoding/json"
	"regexp"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// ConfigKey is the key, in a stack's configuration, of Pulumi's own autonaming settings.
const ConfigKey = "pulumi:autonaming"

// autonamingLevel is one level of the [ConfigKey] setting: the top, one provider's, or one type's. The most specific
// one applies.
type autonamingLevel struct {
	Mode      *string                    `json:"mode"`
	Pattern   *string                    `json:"pattern"`
	Providers map[string]autonamingLevel `json:"providers"`
	Resources map[string]autonamingLevel `json:"resources"`
}

var randomPart = regexp.MustCompile(`\$\{((hex|alphanum|string|num)\(\d+\)|uuid)\}`)

// RandomPattern returns the naming pattern that applies to a type, if that pattern has a random part, and otherwise "".
// Such a pattern takes precedence over a stable name, and lets a create that runs twice make two objects.
//
// setting is the value of [ConfigKey], as JSON. One that is not valid gives "", since the engine rejects it itself.
func RandomPattern(setting string, resourceType tokens.Type) string {
	var top autonamingLevel
	if json.Unmarshal([]byte(setting), &top) != nil {
		return ""
	}
	provider := top.Providers[string(resourceType.Package())]
	for _, l := range []autonamingLevel{provider.Resources[string(resourceType)], provider, top} {
		if l.Pattern != nil && randomPart.MatchString(*l.Pattern) {
			return *l.Pattern
		}
		if l.Pattern != nil || l.Mode != nil {
			break
		}
	}
	return ""
}
