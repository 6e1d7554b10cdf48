package markers

import "github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

// azureTags is where Azure's types have their markers. The values are not escaped, since Azure takes any character.
var azureTags = Placement{Property: "tags", Raw: true}

const (
	azureMaxTags = 50
	// azureFewTags is the limit in Automation, CDN, DNS, Key Vault and Log Analytics' saved searches.
	azureFewTags = 15
)

var _ = register(&Family{
	Package: "azure", Source: Mapping, Usual: azureTags, maxTags: azureMaxTags,
	parse: func(data []byte) (map[tokens.Type]Type, error) { return parseMapping(data, describeAzure) },
})

func describeAzure(b bridgedType, _ *bridgeMapping) Type {
	placement := azureTags
	if hasAnyPrefix(b.terraform, "azurerm_automation_", "azurerm_cdn_", "azurerm_dns_", "azurerm_private_dns_",
		"azurerm_log_analytics_saved_search", "azurerm_key_vault_secret", "azurerm_key_vault_key", "azurerm_key_vault_certificate") {
		placement.MaxTags = azureFewTags
	}
	return b.place("tags", placement)
}
