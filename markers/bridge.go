package markers

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// MappingKey is the key under which a bridged provider's GetMapping serves its Terraform schema.
const MappingKey = "terraform"

// bridgeMapping is the part of a bridged provider's mapping that matters here. Both maps are by Terraform type.
type bridgeMapping struct {
	Provider struct {
		Resources map[string]map[string]terraformArgument `json:"resources"`
	} `json:"provider"`
	Resources map[string]struct {
		Token  tokens.Type            `json:"tok"`
		Fields map[string]bridgeField `json:"fields"`
	} `json:"resources"`
}

type terraformArgument struct {
	Type     int  `json:"type"`
	Optional bool `json:"optional"`
	Required bool `json:"required"`
	ForceNew bool `json:"forceNew"`
}

// isSettable reports whether a program may give the argument a value. It is false for one that the type lacks.
func (a terraformArgument) isSettable() bool { return a.Optional || a.Required }

// terraformMap is the value of terraformArgument.Type for a map.
const terraformMap = 6

// bridgeField is what the bridge changes about a Terraform argument: its name in Pulumi, and whether it is autonamed.
type bridgeField struct {
	Name    string `json:"name"`
	Default struct {
		Autonamed bool `json:"autonamed"`
	} `json:"default"`
}

// bridgedType is one type of a mapping.
type bridgedType struct {
	terraform string
	arguments map[string]terraformArgument
	fields    map[string]bridgeField
}

// parseMapping reads a bridged provider's mapping. It calls describe for each type, to say where its markers go.
func parseMapping(data []byte, describe func(bridgedType, *bridgeMapping) Type) (map[tokens.Type]Type, error) {
	var mapping bridgeMapping
	if err := json.Unmarshal(data, &mapping); err != nil {
		return nil, err
	}
	types := map[tokens.Type]Type{}
	for terraform, mapped := range mapping.Resources {
		arguments, known := mapping.Provider.Resources[terraform]
		if !known {
			continue
		}
		// The bridge adds this suffix where a type has kept an older token, as pulumi-aws 6's s3.Bucket has.
		terraform = strings.TrimSuffix(terraform, "_legacy")
		bridged := bridgedType{terraform, arguments, mapped.Fields}
		described := describe(bridged, &mapping)
		described.Native, described.Name.Path = terraform, bridged.autonamed()
		types[mapped.Token] = described
	}
	return types, nil
}

// place describes a type whose markers go in the given argument. The type takes none unless that argument is a map that
// a program may set.
func (b bridgedType) place(argument string, placement Placement) Type {
	switch schema := b.arguments[argument]; {
	case !schema.isSettable():
		return Type{WhyNot: whyNoTags}
	case schema.Type != terraformMap:
		return Type{WhyNot: "the type's tags are not a map"}
	default:
		placement.Property, placement.CreateOnly = b.pulumiName(argument), schema.ForceNew
		return Type{Placement: placement}
	}
}

// autonamed returns the input that the bridge fills with a generated name, or "".
func (b bridgedType) autonamed() string {
	for _, argument := range slices.Sorted(maps.Keys(b.fields)) {
		if b.fields[argument].Default.Autonamed {
			return b.pulumiName(argument)
		}
	}
	return ""
}

var wordStart = regexp.MustCompile(`_.`)

func (b bridgedType) pulumiName(argument string) string {
	return cmp.Or(b.fields[argument].Name, wordStart.ReplaceAllStringFunc(argument, func(start string) string { return strings.ToUpper(start[1:]) }))
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
