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

// This file has the advice for a refusal that depends on the update: on whether it is a preview, and on which providers it has.
// A refusal's facts are the lines that it prints under a resource. They are given as a label, then its value, and so on.

// HowToFree returns the facts that tell the user how to free an object which the stack has no record of, that is, how to take its
// markers off with `plunge release --id`. p is the provider that found the object, and live are the object's markers.
func (u *Update) HowToFree(p *provider.Instance, urn resource.URN, id string, live markers.Tags) (facts []string) {
	// That command starts the provider from its record. A preview writes no records, so a new provider has to be recorded first.
	if u.Command.IsPreview && u.Start.Current(p.URN()) == nil {
		first := u.Advice().Command("up --target", refusal.Quoted(string(p.URN())))
		if u.Command.IsImport() {
			first = "run this import with --skip-preview, which is refused too, but records its provider"
		}
		facts = []string{"first", first}
	}
	return append(facts, "to unmark", u.Advice().ReleaseCommand(urn, id, live, u.ProviderIfAmbiguous(p)))
}

// HowToObtain is [Update.HowToFree] for an object that another stack may still have a record of. It is better for that stack to
// release the object, which drops its record too, so the facts begin with that command if the markers say enough to give it. fix
// is the refusal's closing advice on which way to take.
func (u *Update) HowToObtain(p *provider.Instance, urn resource.URN, id string, live markers.Tags) (facts []string, fix string) {
	facts = u.HowToFree(p, urn, id, live)
	if u.Stack.Owners().InOtherStore(live) {
		return facts, "Its owner is kept in another store, and can let go of it there, with `plunge release`. If that store is gone, take its markers off."
	}
	if live.OfStack(u.Stack.Name.String()) {
		return facts, "If the object is of no more use to that resource, take its markers off."
	}
	const ifGone = "If that stack is gone, or has no record of it, take its markers off."
	// Markers that are digests give no URN. Others can be any text that someone has put in a tag, so they go into a command only
	// if they name a valid stack, and have no control characters for the terminal to act on.
	if owner := live.Resource(); owner != "" && recorded.StackOf(owner).Check() == nil && !strings.ContainsFunc(string(owner), unicode.IsControl) {
		return append([]string{"to release", advice.OwnersReleaseCommand(owner)}, facts...), "Its owner can release it. " + ifGone
	}
	return facts, "Its owner can let go of it, with `plunge release`. " + ifGone
}

// ProviderIfAmbiguous returns p's URN if a suggested command has to name it with --provider, because the stack has another
// provider for the same package, either on record or configured by the engine. Otherwise it returns "".
func (u *Update) ProviderIfAmbiguous(p *provider.Instance) resource.URN {
	urn := p.URN()
	if u.Start.HasOtherProvider(urn) ||
		slices.ContainsFunc(u.Providers.All(), func(other *provider.Instance) bool { return recorded.IsOtherProvider(other.URN(), urn) }) {
		return urn
	}
	return ""
}
