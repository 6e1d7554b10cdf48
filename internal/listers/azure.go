package listers

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// azureCloud is the [cloud] of the azure and azure-native providers. An object's ID is its path in Resource Manager, which is also its name in a
// listing. But the listing has the path's fixed words in whatever letter case they were last sent, and the azure provider insists on its own.
type azureCloud struct{ inProvidersScope }

func (azureCloud) parse(ref string, scope Scope) (string, Scope) {
	if !strings.HasPrefix(strings.ToLower(ref), "/subscriptions/") {
		return "", scope
	}
	return ref, scope
}

func (azureCloud) input(_ catalog.Part, name string, input Input) string { return input(name) }

// guesses returns the path as it was listed, and with its fixed words in the letter case that is usual for them.
func (azureCloud) guesses(ref, _ string) []string {
	segments := strings.Split(ref, "/")
	for i := 1; i < len(segments); i += 2 {
		switch word := strings.ToLower(segments[i]); {
		case word == "resourcegroups":
			segments[i] = "resourceGroups"
		case word == "providers" && i+1 < len(segments) && strings.HasPrefix(segments[i+1], "microsoft."):
			rest := strings.TrimPrefix(segments[i+1], "microsoft.")
			segments[i], segments[i+1] = word, "Microsoft."+withInitial(unicode.ToUpper, rest)
		default:
			segments[i] = withInitial(unicode.ToLower, segments[i])
		}
	}
	return []string{ref, strings.Join(segments, "/")}
}

// withInitial changes the case of a word's first letter, which may be more than one byte.
func withInitial(change func(rune) rune, word string) string {
	initial, size := utf8.DecodeRuneInString(word)
	if size == 0 {
		return word
	}
	return string(change(initial)) + word[size:]
}

// inProvidersScope is for a cloud where an ID says where its object is, so that no provider needs telling.
type inProvidersScope struct{}

func (inProvidersScope) homeOf(_ Input, scope Scope) Scope   { return scope }
func (inProvidersScope) finish(id string, _, _ Scope) string { return id }
