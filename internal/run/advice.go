package run

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file spells the commands that resolve refusals. Each names its stack, and can be pasted into a shell.

// commandOn takes words that are quoted already.
func commandOn(stack records.Stack, words ...string) string {
	return "plunge " + strings.Join(words, " ") + " --stack " + refusal.Command(diy.QualifiedName(stack))
}

func (h *header) command(words ...string) string { return commandOn(h.name, words...) }

// stockCommand is a command for stock Pulumi, on the checkpoint that it has for the stack in this store.
func (h *header) stockCommand(words string) string {
	return refusal.StockOnStore + " " + words + " --stack " + refusal.Command(diy.QualifiedName(h.name))
}

func stackOf(urn resource.URN) records.Stack {
	return records.Stack{Project: string(urn.Project()), Name: string(urn.Stack())}
}

func (h *header) dropCommand(urn resource.URN) string {
	return h.command("state delete", refusal.Quoted(string(urn)))
}

func (h *header) importCommand(urn resource.URN, id string, flags ...string) string {
	start := []string{"plunge", "import", "--stack", diy.QualifiedName(h.name), "--protect=false"}
	return refusal.Command(slices.Concat(start, flags, []string{"--", string(urn.Type()), urn.Name(), id})...)
}

// takeCommand claims a recorded object, from whichever owner its markers name.
func (o *openStack) takeCommand(urn resource.URN, live markers.Tags) string {
	words := []string{"claim", refusal.Quoted(string(urn))}
	switch from := o.otherOwner(live); {
	case from != "":
		words = append(words, "--from", refusal.Command(from))
	case live.Stack() != "" && !live.Name(urn):
		words = append(words, "--from", refusal.Command(o.name.String()))
	}
	return o.command(append(words, o.storeFlagFor(live)...)...)
}

// storeFlagFor is needed where the markers name a stack of this name in another store, which --from cannot tell from this one.
func (o *openStack) storeFlagFor(live markers.Tags) []string {
	if !live.OfStack(o.name.String()) || !o.session.inOtherStore(live) {
		return nil
	}
	return []string{takeFromStoreFlag(live)}
}

// otherOwner is the --from for markers, or "" if they name no other stack.
func (h *header) otherOwner(live markers.Tags) string {
	switch {
	case isFrom(live, h.name.String()):
		return ""
	case strings.ContainsFunc(live.Stack(), unicode.IsControl):
		// Anyone who can tag an object chooses this text, and it goes to a terminal.
		return "<project>/<stack>"
	}
	return live.Stack()
}

// freeCommand takes the markers off an object that no record holds. live are those, if they may name another owner. provider may be empty.
func (o *openStack) freeCommand(urn resource.URN, id string, live markers.Tags, provider resource.URN) string {
	words := []string{"release", refusal.Quoted(string(urn)), "--id", refusal.Quoted(id)}
	if from := o.otherOwner(live); from != "" {
		words = append(words, "--from", refusal.Command(from))
	}
	words = append(words, o.storeFlagFor(live)...)
	if provider != "" {
		words = append(words, "--provider", refusal.Quoted(string(provider)))
	}
	return o.command(words...)
}

func releaseByOwner(urn resource.URN) string {
	return commandOn(stackOf(urn), "release", refusal.Quoted(string(urn)))
}

// toFree gives a refusal's facts on taking the markers off an object that p has found, and that this stack has no record of.
func (u *Update) toFree(p *Provider, urn resource.URN, id string, live markers.Tags) (facts []string) {
	provider := p.identity().urn
	// The command needs the provider's record, and a preview writes none.
	if u.dryRun() && u.holds.current(provider) == nil {
		first := u.command("up --target", refusal.Quoted(string(provider)))
		if u.request.UpdateKind == apitype.ResourceImportUpdate {
			first = "run this import with --skip-preview, which is refused too, but records its provider"
		}
		facts = []string{"first", first}
	}
	return append(facts, "to free", u.freeCommand(urn, id, live, u.ifAmbiguous(u.holds, provider)))
}

// ifAmbiguous returns a provider's URN if the stack has, or is about to have, another for its package.
func (o *openStack) ifAmbiguous(holds holdings, provider resource.URN) resource.URN {
	isOther := func(urn resource.URN) bool { return urn.IsValid() && urn != provider && urn.Type() == provider.Type() }
	for urn := range holds.records {
		if isOther(urn) {
			return provider
		}
	}
	if slices.ContainsFunc(o.session.allProviders(), func(p *Provider) bool { return isOther(p.identity().urn) }) {
		return provider
	}
	return ""
}

// toObtain is [Update.toFree] for an object that another stack may still have a record of.
func (u *Update) toObtain(p *Provider, urn resource.URN, id string, live markers.Tags) (facts []string, fix string) {
	facts = u.toFree(p, urn, id, live)
	if u.session.inOtherStore(live) {
		return facts, "Its owner is kept in another store, and can let go of it there, with `plunge release`. If that store is gone, free it."
	}
	if live.OfStack(u.name.String()) {
		return facts, "If the object is of no more use to that resource, free it."
	}
	const ifGone = "If that stack is gone, or has no record of it, free it."
	if owner := live.Resource(); owner != "" && stackOf(owner).Check() == nil && !strings.ContainsFunc(string(owner), unicode.IsControl) {
		return append([]string{"to release", releaseByOwner(owner)}, facts...), "Its owner can release it. " + ifGone
	}
	return facts, "Its owner can let go of it, with `plunge release`. " + ifGone
}
