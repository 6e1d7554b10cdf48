package steps

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
)

// This file has the advice that depends on how far an update has got. Facts alternate between a label and a value.

// HowToFree returns a refusal's facts on taking the markers off an object that p has found, and that the stack has no record of.
func (u *Update) HowToFree(p *provider.Instance, urn resource.URN, id string, live markers.Tags) (facts []string) {
	// The command needs the provider's record, and a preview writes none.
	if u.Command.IsPreview && u.Start.Current(p.URN()) == nil {
		first := u.Advice().Command("up --target", refusal.Quoted(string(p.URN())))
		if u.Command.IsImport() {
			first = "run this import with --skip-preview, which is refused too, but records its provider"
		}
		facts = []string{"first", first}
	}
	return append(facts, "to free", u.Advice().Free(urn, id, live, u.ProviderIfAmbiguous(p)))
}

// HowToObtain is [Update.HowToFree] for an object that another stack may still have a record of.
func (u *Update) HowToObtain(p *provider.Instance, urn resource.URN, id string, live markers.Tags) (facts []string, fix string) {
	facts = u.HowToFree(p, urn, id, live)
	if u.Stack.Owners().InOtherStore(live) {
		return facts, "Its owner is kept in another store, and can let go of it there, with `plunge release`. If that store is gone, free it."
	}
	if live.OfStack(u.Stack.Name.String()) {
		return facts, "If the object is of no more use to that resource, free it."
	}
	const ifGone = "If that stack is gone, or has no record of it, free it."
	if owner := live.Resource(); owner != "" && recorded.StackOf(owner).Check() == nil && !strings.ContainsFunc(string(owner), unicode.IsControl) {
		return append([]string{"to release", advice.ReleaseByOwner(owner)}, facts...), "Its owner can release it. " + ifGone
	}
	return facts, "Its owner can let go of it, with `plunge release`. " + ifGone
}

// ProviderIfAmbiguous returns a provider's URN if a command has to name it, because the stack has or is about to have another
// provider for the same package. Otherwise it returns "".
func (u *Update) ProviderIfAmbiguous(p *provider.Instance) resource.URN {
	urn := p.URN()
	if u.Start.HasOtherProvider(urn) ||
		slices.ContainsFunc(u.Providers.All(), func(other *provider.Instance) bool { return recorded.IsOtherProvider(other.URN(), urn) }) {
		return urn
	}
	return ""
}
