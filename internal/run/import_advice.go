package run

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// This file completes the refusal of a create with the way to import the object that is in its way. The import has to
// give the object the resource's own URN and provider. A provider's call does not name the parent, so this is done
// once the journal or a preview's events have.

// providerToImportWith returns the instance's URN, or "" if `pulumi import` would choose one like it by itself.
func (p *Provider) providerToImportWith() resource.URN {
	if urn := p.identity().urn; urn.IsValid() && (p.Parameterized() || !providers.IsDefaultProvider(urn)) {
		return urn
	}
	return ""
}

// refuseCreate returns the refusal of a create that has begun.
func (u *Update) refuseCreate(urn resource.URN, found finding) *refusal.Error {
	begun := u.table.row(urn).step()
	u.adviseImport(urn, found, begun.parent, len(begun.olds) > 0)
	return found.refused
}

// adviseImport adds the import to a finding's refusal, if that resolves it. replacing is set if the resource has a state already.
func (u *Update) adviseImport(urn resource.URN, found finding, parent resource.URN, replacing bool) {
	if !found.importable {
		return
	}
	item := &found.refused.Items[0]
	if replacing {
		// `pulumi import` takes no resource that is in the state.
		item.Facts = append(item.Facts, refusal.Fact{Label: "to import", Value: fmt.Sprintf("give the resource the option `import`, with the ID %q", found.id)})
		return
	}
	var flags []string
	var needed []resource.URN
	if parent.IsValid() && parent.QualifiedType() != resource.RootStackType {
		flags, needed = append(flags, "--parent", "parent="+string(parent)), append(needed, parent)
	}
	if found.importProvider != "" {
		flags, needed = append(flags, "--provider", "provider="+string(found.importProvider)), append(needed, found.importProvider)
	}
	if u.dryRun() && slices.ContainsFunc(needed, func(urn resource.URN) bool { return u.holds.current(urn) == nil }) {
		first := refusal.Fact{Label: "first", Value: u.upWithoutRefusedCreates()}
		// This also records the provider, so it takes the place of a command that does only that.
		if i := slices.IndexFunc(item.Facts, func(fact refusal.Fact) bool { return fact.Label == first.Label }); i >= 0 {
			item.Facts[i] = first
		} else {
			item.Facts = append(item.Facts, first)
		}
	}
	item.Facts = append(item.Facts, refusal.Fact{Label: "to import", Value: u.importCommand(urn, found.id, flags...)})
}

// upWithoutRefusedCreates is the command that deploys the rest of the program, and so the parents and providers that an import needs.
func (u *Update) upWithoutRefusedCreates() string {
	words := []string{"up", "--exclude-dependents"}
	for _, urn := range u.table.where(func(r row) bool { return r.finding.isSet() }) {
		if found := u.table.row(urn).finding; found.refused != nil && !found.imported {
			words = append(words, "--exclude", refusal.Quoted(string(urn)))
		}
	}
	return u.command(words...)
}
