// Package autoname gives an unnamed resource the same name on every run, so that the cloud refuses a
// second create of it. It does no I/O.
package autoname

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const hashDigits = 7

// Hash is the part of a resource's stable name that sets it apart from other stacks' and resources'.
func Hash(urn resource.URN) string { return hash(urn) }

// Successor is the hash for an object that has to exist beside the one with that name.
func Successor(urn resource.URN, name string) string { return hash(urn, name) }

func hash(urn resource.URN, more ...string) string {
	parts := []string{"plunge-autoname/v1", string(urn.Project()), string(urn.Stack()), string(urn.QualifiedType()), urn.Name()}
	sum := sha256.Sum256([]byte(strings.Join(append(parts, more...), "\x00")))
	return hex.EncodeToString(sum[:])[:hashDigits]
}

// Rule is what one type allows in a name, besides ASCII letters and digits.
type Rule struct {
	maxLength int
	// others are the other characters. With no hyphen among them, nothing separates the hash.
	others string
	lower  bool
}

// Name is "<name>-<hash>", with the resource's name cut and respelt as far as the type needs.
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
	// Many services want a letter first, and no two hyphens in a row.
	if text = strings.Trim(text, "-"); text == "" {
		text = "r"
	}
	return text + separator + hash
}

// Spellings lists the rules to try in turn. A provider may be stricter than its cloud: pulumi-azure is.
func (r Rule) Spellings() []Rule {
	const shortest = 24
	if r.maxLength > 0 && r.maxLength < shortest {
		return []Rule{r}
	}
	return []Rule{r, {maxLength: shortest, lower: r.lower}}
}

var trailingHash = regexp.MustCompile(`[0-9a-f]{7}(\.fifo)?$`)

// Succeed returns a stable name with its [Successor] for its hash.
func Succeed(urn resource.URN, name string) string {
	return trailingHash.ReplaceAllString(name, Successor(urn, name)+"${1}")
}
