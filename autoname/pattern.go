package autoname

import (
	"encoding/json"
	"regexp"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// ConfigKey is the setting that holds the user's patterns.
const ConfigKey = "pulumi:autonaming"

// autonamingLevel is the setting at its top, for a provider, or for a type. The most particular one counts.
type autonamingLevel struct {
	Mode      *string                    `json:"mode"`
	Pattern   *string                    `json:"pattern"`
	Providers map[string]autonamingLevel `json:"providers"`
	Resources map[string]autonamingLevel `json:"resources"`
}

var randomPart = regexp.MustCompile(`\$\{((hex|alphanum|string|num)\(\d+\)|uuid)\}`)

// RandomPattern returns the pattern that the value of [ConfigKey] gives a type, if it has a random part.
// The engine rejects a value that is not valid.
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
