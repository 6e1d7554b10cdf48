package azblob

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/storage/armstorage"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

const (
	blobVersioning      = "blob_versioning"
	lifecycleManagement = "lifecycle_management"
	publicAccess        = "public_access"

	blockBlob = "blockBlob"
)

// commands builds the Azure CLI commands that findings suggest, for one storage account.
type commands struct{ account, group, subscription string }

// run returns the text of an `az storage account` command, and does not execute it. accountFlag is the flag that takes
// the account's name, which differs between subcommands.
func (c commands) run(command []string, accountFlag string, args ...string) string {
	return refusal.Command(slices.Concat([]string{"az", "storage", "account"}, command,
		[]string{accountFlag, c.account, "--resource-group", c.group, "--subscription", c.subscription}, args)...)
}

func (c commands) grantReader() string {
	return refusal.Command("az", "role", "assignment", "create", "--role", "Reader", "--assignee", "PRINCIPAL", "--scope",
		fmt.Sprintf("/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Storage/storageAccounts/%s", c.subscription, c.group, c.account))
}

func (c commands) judgeVersioning(properties armstorage.BlobServicePropertiesProperties) []remote.Finding {
	if valueOf(properties.IsVersioningEnabled) {
		return nil
	}
	return []remote.Finding{{
		Setting: blobVersioning, Problem: "it is off, so a record that is overwritten or deleted is gone",
		Fix: c.run([]string{"blob-service-properties", "update"}, "--account-name", "--enable-versioning", "true"),
	}}
}

func (c commands) judgePublicAccess(properties armstorage.AccountProperties) []remote.Finding {
	if allowed := properties.AllowBlobPublicAccess; allowed != nil && !*allowed {
		return nil
	}
	return []remote.Finding{{
		Setting: publicAccess, Problem: "the account does not disallow it, so the records could be made public",
		Fix: c.run([]string{"update"}, "--name", "--allow-blob-public-access", "false"),
	}}
}

// judgeLifecycle checks the account's lifecycle rules. The command that it suggests repeats all of them, since it
// replaces the whole list. records is the prefix of the records' keys, and begins with the container's name as a rule's
// prefixes do.
func (c commands) judgeLifecycle(rules []*armstorage.ManagementPolicyRule, records string) []remote.Finding {
	var destructive []string
	var expiresOld bool
	var fixed armstorage.ManagementPolicySchema
	for _, original := range rules {
		rule := valueOf(original)
		actions := actionsOf(rule)
		switch current := valueOf(actions.BaseBlob); {
		case (current.Delete != nil || current.TierToArchive != nil) && applies(rule, remote.MayReach, records):
			destructive = append(destructive, fmt.Sprintf("the rule %q, which the fix disables", valueOf(rule.Name)))
			rule.Enabled = new(false)
		case valueOf(actions.Version).Delete != nil && applies(rule, remote.Covers, records):
			expiresOld = true
		}
		fixed.Rules = append(fixed.Rules, &rule)
	}
	if !expiresOld {
		ours := expiryRule(records)
		fixed.Rules = append(slices.DeleteFunc(fixed.Rules, func(rule *armstorage.ManagementPolicyRule) bool { return valueOf(rule.Name) == *ours.Name }), ours)
	}
	// These types hold nothing that fails to encode.
	encoded, _ := json.Marshal(fixed)
	return remote.LifecycleFindings(lifecycleManagement, destructive, expiresOld,
		c.run([]string{"management-policy", "create"}, "--account-name", "--policy", string(encoded)))
}

func actionsOf(rule armstorage.ManagementPolicyRule) armstorage.ManagementPolicyAction {
	return valueOf(valueOf(rule.Definition).Actions)
}

func filtersOf(rule armstorage.ManagementPolicyRule) armstorage.ManagementPolicyFilter {
	return valueOf(valueOf(rule.Definition).Filters)
}

// applies reports whether a rule is enabled, is for block blobs, and matches the blobs under the prefix records. Pass
// [remote.Covers] as to if the rule must match all of them, or [remote.MayReach] if some are enough. A record has no
// index tags, so a rule that asks for one applies to none.
func applies(rule armstorage.ManagementPolicyRule, to func(prefix, records string) bool, records string) bool {
	filters := filtersOf(rule)
	return (rule.Enabled == nil || *rule.Enabled) && len(filters.BlobIndexMatch) == 0 &&
		(len(filters.BlobTypes) == 0 || slices.ContainsFunc(filters.BlobTypes, func(kind *string) bool { return valueOf(kind) == blockBlob })) &&
		(len(filters.PrefixMatch) == 0 || slices.ContainsFunc(filters.PrefixMatch, func(prefix *string) bool { return to(valueOf(prefix), records) }))
}

// expiryRule returns the rule that plunge suggests for deleting the records' previous versions. Its name holds a
// checksum of the prefix, so that each store in an account has a rule of its own.
func expiryRule(records string) *armstorage.ManagementPolicyRule {
	return &armstorage.ManagementPolicyRule{
		Name: new(fmt.Sprintf("plunge%08x", crc32.ChecksumIEEE([]byte(records)))), Enabled: new(true), Type: new(armstorage.RuleTypeLifecycle),
		Definition: &armstorage.ManagementPolicyDefinition{
			Filters: &armstorage.ManagementPolicyFilter{BlobTypes: []*string{new(blockBlob)}, PrefixMatch: []*string{&records}},
			Actions: &armstorage.ManagementPolicyAction{Version: &armstorage.ManagementPolicyVersion{
				Delete: &armstorage.DateAfterCreation{DaysAfterCreationGreaterThan: new(float32(remote.KeepDays))},
			}},
		},
	}
}
