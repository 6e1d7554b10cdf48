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

// This file adds, to the refusal of a create, the command that imports the object which is in its way. The import has to give the
// object the resource's own URN and provider, and so needs the resource's parent. The engine's call to a provider does not name
// that, so the advice is added afterwards, with the parent from the journal or from a preview's events.

// providerToImportWith returns the provider's URN, or "" if `pulumi import` would choose the right one by itself. It does so only for
// a default provider that is not parameterized.
func providerToImportWith(p *provider.Instance) resource.URN {
	if urn := p.URN(); urn.IsValid() && (p.Parameterized() || !providers.IsDefaultProvider(urn)) {
		return urn
	}
	return ""
}

// AdviseImport adds the way to import the object to a finding's refusal, in place. It does nothing unless the finding is Importable.
// parent is the resource's, and may be empty. replacing is set if the create is a replacement, so that the resource has a state already.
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
	// An import needs its parent and provider to be in the state, and a refused preview has put nothing there.
	if u.Command.IsPreview && slices.ContainsFunc(needed, func(urn resource.URN) bool { return u.Start.Current(urn) == nil }) {
		first := refusal.Fact{Label: "first", Value: upWithoutRefusedCreates(u)}
		// The refusal may already say to deploy just the provider first. This command does that too, and so takes its place.
		if i := slices.IndexFunc(item.Facts, func(fact refusal.Fact) bool { return fact.Label == first.Label }); i >= 0 {
			item.Facts[i] = first
		} else {
			item.Facts = append(item.Facts, first)
		}
	}
	item.Facts = append(item.Facts, refusal.Fact{Label: "to import", Value: u.Advice().ImportCommand(urn, found.ID, flags...)})
}

// upWithoutRefusedCreates returns the command that deploys all of the program but the refused creates and their dependents, and so
// the parents and providers that an import needs.
func upWithoutRefusedCreates(u *steps.Update) string {
	words := []string{"up", "--exclude-dependents"}
	for _, urn := range u.Table.Where(func(row *steps.Row) bool { return row.Finding.Refused != nil && !row.Finding.Imported }) {
		words = append(words, "--exclude", refusal.Quoted(string(urn)))
	}
	return u.Advice().Command(words...)
}
