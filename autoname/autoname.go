// Package autoname gives a resource that the program leaves unnamed the same cloud name on every run, in place of
// Pulumi's random suffix. If a run dies after a create, the cloud then refuses a second create of that name, and no
// duplicate is made.
//
// It computes names from URNs and types. It does no I/O, and knows nothing of stores, records or provider processes.
package autoname

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const hashDigits = 7

// Hash returns the seven hex digits that end a resource's stable name. They depend on its project, stack, type and
// name, so that no other resource gets the same name.
func Hash(urn resource.URN) string { return hash(urn) }

// Successor returns the hash for a replacement that has to exist at the same time as the object with that name.
func Successor(urn resource.URN, name string) string { return hash(urn, name) }

func hash(urn resource.URN, more ...string) string {
	parts := []string{"plunge-autoname/v1", string(urn.Project()), string(urn.Stack()), string(urn.QualifiedType()), urn.Name()}
	sum := sha256.Sum256([]byte(strings.Join(append(parts, more...), "\x00")))
	return hex.EncodeToString(sum[:])[:hashDigits]
}

// Rule says which names a resource type allows. ASCII letters and digits are always allowed.
type Rule struct {
	maxLength int
	// others are the further characters that are allowed. If the hyphen is not among them, the hash follows the name
	// directly.
	others string
	lower  bool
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
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune(r.others, c) {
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
		text = text[:max(0, min(len(text), r.maxLength-len(separator)-len(hash)))]
	}
	// Many services want a name to begin with a letter, and to have no two hyphens in a row.
	if text = strings.Trim(text, "-"); text == "" {
		text = "r"
	}
	return text + separator + hash
}

// Spellings returns the rules to try in turn: this one, and then a short one with only letters and digits. The second
// is for a provider that is stricter than its cloud, as pulumi-azure is.
func (r Rule) Spellings() []Rule {
	const shortest = 24
	if r.maxLength > 0 && r.maxLength < shortest {
		return []Rule{r}
	}
	return []Rule{r, {maxLength: shortest, lower: r.lower}}
}

var trailingHash = regexp.MustCompile(`[0-9a-f]{7}(\.fifo)?$`)

// Succeed returns the name for the replacement of an object with a stable name: the same name, with its hash changed to
// the [Successor].
func Succeed(urn resource.URN, name string) string {
	return trailingHash.ReplaceAllString(name, Successor(urn, name)+"${1}")
}
