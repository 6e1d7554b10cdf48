// Package autoname gives a resource that the program leaves unnamed the same cloud name on every run, in place of
// Pulumi's random suffix. If a run dies after a create, the cloud then refuses a second create of that name, and no
// duplicate is made. Such a name is called a stable name.
//
// [RuleFor] says whether a type can have stable names and gives its [Rule], and [Rule.Name] builds a name from the URN and
// its [Hash]. A replacement either deletes the old object first and keeps its name, or gets a [SuccessorHash]; see [Order].
//
// The package only computes names from URNs and types. It does no I/O, and knows nothing of stores, records or
// provider processes.
package autoname

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const hashDigits = 7

// Hash returns the seven hex digits that end a resource's stable name. They depend on its project, stack, type and
// name, so that no other resource gets the same name. Live objects have these names, so the formula must never change.
func Hash(urn resource.URN) string { return hash(urn) }

// SuccessorHash returns the hash to use in place of [Hash] when another object has the resource's stable name, as the old
// object does during a replacement that creates first. name is that object's cloud name. Nothing in the result is
// random, so the run that follows a killed one comes to the same hash.
func SuccessorHash(urn resource.URN, name string) string { return hash(urn, name) }

func hash(urn resource.URN, more ...string) string {
	parts := []string{"plunge-autoname/v1", string(urn.Project()), string(urn.Stack()), string(urn.QualifiedType()), urn.Name()}
	sum := sha256.Sum256([]byte(strings.Join(append(parts, more...), "\x00")))
	return hex.EncodeToString(sum[:])[:hashDigits]
}

// Rule says which names a resource type allows. ASCII letters and digits are always allowed.
type Rule struct {
	// maxLength limits the whole name, including its hash. Zero means no limit.
	maxLength int
	// others are the further characters that are allowed. If the hyphen is not among them, the hash follows the name
	// directly.
	others string
	// lower is set if the name must be in lower case.
	lower bool
	// needsExample is set if the characters that are allowed are not known. See [Rule.Like].
	needsExample bool
	// isGlobal is set if all of the cloud's customers share the type's names. store is then the ID of the stack's store.
	isGlobal bool
	store    string
}

// NeedsExample reports whether the rule has yet to be completed with [Rule.Like].
func (r Rule) NeedsExample() bool { return r.needsExample }

// Like completes the rule from example, which is the random name that the provider has made up for the resource. The stable name is then no
// longer than that, and has no character that it lacks, so a cloud that would take the one takes the other.
func (r Rule) Like(example string) Rule {
	r.needsExample, r.lower = false, r.lower || example == strings.ToLower(example)
	r.others = strings.Map(func(c rune) rune {
		if isAlphanumeric(c) {
			return -1
		}
		return c
	}, example)
	r.maxLength = min(len(example), cmp.Or(r.maxLength, len(example)))
	return r
}

// In returns the rule for a stack in the store with that ID.
func (r Rule) In(store string) Rule {
	r.store = store
	return r
}

// Hash returns the hash of a resource's first stable name. If all of the cloud's customers share the type's names, it also takes in the
// store's ID. Another team's stack of the same name then gets other names, and nobody can work one out from the program, and take it first.
func (r Rule) Hash(urn resource.URN) string {
	if r.isGlobal {
		return hash(urn, "store", r.store)
	}
	return Hash(urn)
}

func isAlphanumeric(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// Name returns "<resource's name>-<hash>". It shortens the resource's name, and replaces or drops characters, as far as
// the rule requires.
func (r Rule) Name(urn resource.URN, hash string) string {
	separator := ""
	if strings.Contains(r.others, "-") {
		separator = "-"
	}
	var stem strings.Builder
	for _, c := range urn.Name() {
		if isAlphanumeric(c) || strings.ContainsRune(r.others, c) {
			stem.WriteRune(c)
		} else if !strings.HasSuffix(stem.String(), separator) {
			stem.WriteString(separator)
		}
	}
	text := stem.String()
	if r.lower {
		text = strings.ToLower(text)
	}
	if r.maxLength > 0 {
		text = strings.ToValidUTF8(text[:max(0, min(len(text), r.maxLength-len(separator)-len(hash)))], "")
	}
	// Many services reject a hyphen at the start of a name, or next to the one before the hash. If nothing is left, a
	// letter stands in for the resource's name.
	if text = strings.Trim(text, "-"); text == "" {
		text = "r"
	}
	return text + separator + hash
}

// Spellings returns the rules whose names are to be proposed in turn to the provider's Check, until it accepts one: this
// rule, and then one that allows only 24 letters and digits. The second is for a provider that is stricter than its
// cloud, as pulumi-azure is. It is left out if this rule's limit is below 24.
func (r Rule) Spellings() []Rule {
	const shortest = 24
	if r.maxLength > 0 && r.maxLength < shortest {
		return []Rule{r}
	}
	return []Rule{r, {maxLength: shortest, lower: r.lower}}
}

var trailingHash = regexp.MustCompile(`[0-9a-f]{7}(\.fifo)?$`)

// SuccessorName returns the name to try next when a stable name is taken: the same name, with its hash changed to the
// [SuccessorHash]. A ".fifo" after the hash is kept. A name that does not end in a hash is returned as it is.
func SuccessorName(urn resource.URN, name string) string {
	return trailingHash.ReplaceAllString(name, SuccessorHash(urn, name)+"${1}")
}
