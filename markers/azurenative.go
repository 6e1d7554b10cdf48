package markers

import (
	"encoding/json"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

var _ = register(&Family{
	Package: "azure-native", Source: Schema, Usual: azureTags, maxTags: azureMaxTags, defaults: "defaultTags", parse: parseAzureNative,
})

// schemaTags reads the tags property, and nothing else, from a resource's inputs or outputs in a Pulumi schema.
type schemaTags struct {
	Tags *struct {
		Values struct {
			Type string `json:"type"`
		} `json:"additionalProperties"`
		ReplaceOnChanges     bool `json:"replaceOnChanges"`
		WillReplaceOnChanges bool `json:"willReplaceOnChanges"`
	} `json:"tags"`
}

func parseAzureNative(data []byte) (map[tokens.Type]Type, error) {
	var schema struct {
		Resources map[tokens.Type]struct {
			Inputs  schemaTags `json:"inputProperties"`
			Outputs schemaTags `json:"properties"`
		} `json:"resources"`
	}
	if err := json.Unmarshal(data, &schema); err != nil {
		return nil, err
	}
	types := map[tokens.Type]Type{}
	for token, resource := range schema.Resources {
		described := Type{Native: string(token)}
		switch tags := resource.Inputs.Tags; {
		case tags == nil:
			described.WhyNot = whyNoTags
		case tags.Values.Type != "string":
			described.WhyNot = "the type's tags are not a map"
		case resource.Outputs.Tags == nil:
			described.WhyNot = "the type's tags cannot be read back"
		default:
			described.Placement = azureTags
			// The provider sends the whole object with every update.
			described.Placement.Resubmits = true
			described.Placement.CreateOnly = tags.ReplaceOnChanges || tags.WillReplaceOnChanges
			if hasAnyPrefix(strings.TrimPrefix(string(token), "azure-native:"), "automation", "cdn", "dns:", "privatedns",
				"network:Zone", "network:PrivateZone", "keyvault:Secret", "keyvault:Key") {
				described.Placement.MaxTags = azureFewTags
			}
		}
		types[token] = described
	}
	return types, nil
}
