package binding

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
)

// This file completes the refusal of a create with the way to import the object that is in its way. The import has to
// give the object the resource's own URN and provider. A provider's call does not name the parent, so this is done
// once the journal or a preview's events have.

// providerToImportWith returns the instance's URN, or "" if `pulumi import` would choose one like it by itself.
func providerToImportWith(p *provider.Instance) resource.URN {
	if urn := p.URN(); urn.IsValid() && (p.Parameterized() || !providers.IsDefaultProvider(urn)) {
		return urn
	}
	return ""
}

// AdviseImport adds the import to a finding's refusal, if that resolves it. replacing is set if the resource has a state already.
func AdviseImport(u *steps.Update, urn resource.URN, found steps.Finding, parent resource.URN, replacing bool) {
	if !found.Importable {
		return
	}
	item := &found.Refused.Items[0]
	if replacing {
		// `pulumi import` takes no resource that is in the state.
		item.Facts = append(item.Facts, refusal.Fact{Label: "to import", Value: fmt.Sprintf("give the resource the option `import`, with the ID %q", found.ID)})
		return
	}
	var flags []string
	var needed []resource.URN
	if parent.IsValid() && parent.QualifiedType() != resource.RootStackType {
		flags, needed = append(flags, "--parent", "parent="+string(parent)), append(needed, parent)
	}
	if found.ImportProvider != "" {
		flags, needed = append(flags, "--provider", "provider="+string(found.ImportProvider)), append(needed, found.ImportProvider)
	}
	if u.Command.IsPreview && slices.ContainsFunc(needed, func(urn resource.URN) bool { return u.Start.Current(urn) == nil }) {
		first := refusal.Fact{Label: "first", Value: upWithoutRefusedCreates(u)}
		// This also records the provider, so it takes the place of a command that does only that.
		if i := slices.IndexFunc(item.Facts, func(fact refusal.Fact) bool { return fact.Label == first.Label }); i >= 0 {
			item.Facts[i] = first
		} else {
			item.Facts = append(item.Facts, first)
		}
	}
	item.Facts = append(item.Facts, refusal.Fact{Label: "to import", Value: u.Advice().Import(urn, found.ID, flags...)})
}

// upWithoutRefusedCreates is the command that deploys the rest of the program, and so the parents and providers that an import needs.
func upWithoutRefusedCreates(u *steps.Update) string {
	words := []string{"up", "--exclude-dependents"}
	for _, urn := range u.Table.Where(func(row *steps.Row) bool { return row.Finding.Refused != nil && !row.Finding.Imported }) {
		words = append(words, "--exclude", refusal.Quoted(string(urn)))
	}
	return u.Advice().Command(words...)
}
