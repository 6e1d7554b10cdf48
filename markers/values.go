// Package markers defines the tags, called markers, by which a live object names the stack and the resource that own
// it. It computes their values, knows which resource types take them and in which property, and writes them into inputs
// and reads them from outputs. docs/markers.md describes them for users.
//
// To mark a resource, get its provider's [Family] from [FamilyOf], build the [Catalog] with [Family.Parse], and look up
// the resource's [Type]. [Family.For] then computes the markers, and [Placement.Write] puts them in the inputs.
// [Family.Find] reads them back from the outputs, and [Family.Hide] keeps them from the Pulumi program.
//
// The package works on property values and on schemas that the caller has fetched. It does no I/O. It knows nothing of
// the store, where plunge keeps a stack's state as one record for each resource, except that a store has an ID. It does
// not decide what a marker permits: package deletevet does.
package markers

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// The marker keys. A long URN continues in URNKey + "-2" up to "-4".
const (
	// KeyPrefix begins every marker's key.
	KeyPrefix = "plunge-"

	StackKey = "plunge-stack"
	URNKey   = "plunge-urn"
	// StoreKey has the ID of the store that holds the stack's state, which tells apart two stacks of the same name in
	// different stores. It is optional: an object may have only the other two.
	StoreKey = "plunge-store"
)

const (
	maxValue    = 256
	maxURNParts = 4
	stackDigits = 16
	urnDigits   = 32
	// awsReservedPrefix may not begin a tag's value in many AWS services, so no escaped value begins with it.
	awsReservedPrefix = "aws:"
)

// Tags are the markers on one object, by key. The object's other tags are not among them.
type Tags map[string]string

// Placement says in which property a type's markers go, and how their values are written there.
type Placement struct {
	// Property is the input and output that holds the tags, with dots in a nested one's path.
	Property string
	Shape    Shape
	// Digests is set where the markers are Google Cloud or Kubernetes labels. A label's value is too short for a URN,
	// so the stack's marker and the URN's hold hashes.
	Digests bool
	// NoSpaces is set where a value may not have a space.
	NoSpaces bool
	// Raw writes the URN without escapes.
	Raw bool
	// MaxValue is the longest value that the type takes, and MaxTags the most tags. Zero stands for the usual limit:
	// 256 characters, and the family's number of tags.
	MaxValue, MaxTags int
	// CreateOnly is set where a change of the tags replaces the object.
	CreateOnly bool
	// Resubmits is set where an update for the tags alone also sends other things again, or restarts something.
	Resubmits bool
}

// StackMarker returns the value of [StackKey] for a stack, which is given as "<project>/<stack>".
func (p Placement) StackMarker(stack string) string {
	if p.Digests {
		return digest(stack, stackDigits)
	}
	return stack
}

// For returns the stack's and the URN's markers for a resource. It fails for a URN that is too long for them. Unlike
// [Family.For], it does not add the store's marker, or check that the object has room for more tags.
func (p Placement) For(urn resource.URN) (Tags, error) {
	tags := Tags{StackKey: p.StackMarker(stackValue(urn))}
	if p.Digests {
		tags[URNKey] = digest(string(urn), urnDigits)
		return tags, nil
	}
	maxValue := cmp.Or(p.MaxValue, maxValue)
	if len(tags[StackKey]) > maxValue {
		return nil, fmt.Errorf("its stack's name does not fit in a tag of %d characters", maxValue)
	}
	rest := []rune(urnTail(urn))
	if !p.Raw {
		rest = []rune(p.escape(urnTail(urn)))
	}
	for part := 1; len(rest) > 0; part++ {
		if part > maxURNParts {
			return nil, fmt.Errorf("its URN does not fit in %d tags of %d characters", maxURNParts, maxValue)
		}
		if !p.Raw && strings.HasPrefix(strings.ToLower(string(rest)), awsReservedPrefix) {
			rest = []rune(strings.Replace(string(rest), ":", "+3A", 1))
		}
		cut := min(len(rest), maxValue)
		tags[urnKey(part)], rest = string(rest[:cut]), rest[cut:]
	}
	return tags, nil
}

// Stack is the "<project>/<stack>" that the markers name, or its digest, or "".
func (t Tags) Stack() string { return t[StackKey] }

// Store is the ID of the store that the markers name, or "".
func (t Tags) Store() string { return t[StoreKey] }

// WithStore returns a copy that names that store, or no store if id is empty.
func (t Tags) WithStore(id string) Tags {
	copied := Tags{}
	maps.Copy(copied, t)
	if copied[StoreKey] = id; id == "" {
		delete(copied, StoreKey)
	}
	return copied
}

// OfStack reports whether the markers name the given stack, in full or by its digest. stack is "<project>/<stack>".
func (t Tags) OfStack(stack string) bool {
	return t.Stack() == stack || t.Stack() == digest(stack, stackDigits)
}

// URN is the URN marker as written, its continuations joined.
func (t Tags) URN() string {
	var joined strings.Builder
	for part := 1; part <= maxURNParts; part++ {
		joined.WriteString(t[urnKey(part)])
	}
	return joined.String()
}

// NamesResource reports whether the markers name the resource with that URN, in any of the forms that they can have: escaped,
// raw or as digests. On AWS the escaped marker of a resource named "a$" can be the raw one of a resource named "a+24", and
// then names both.
func (t Tags) NamesResource(urn resource.URN) bool {
	if t.Stack() != stackValue(urn) {
		return t.OfStack(stackValue(urn)) && t.URN() == digest(string(urn), urnDigits)
	}
	return t.URN() == urnTail(urn) || t.unescapedURN() == urnTail(urn)
}

// Resource returns the URN that the markers name. It returns "" if they are digests, or do not form a valid URN.
func (t Tags) Resource() resource.URN {
	project, stack, spelt := strings.Cut(t.Stack(), "/")
	urn := resource.URN("urn:pulumi:" + stack + "::" + project + "::" + t.unescapedURN())
	if !spelt || !urn.IsValid() || !utf8.ValidString(string(urn)) || !t.NamesResource(urn) {
		return ""
	}
	return urn
}

// unescapedURN takes the escapes out of the URN marker, if it is exactly what plunge writes for the result. Any other marker is
// raw, and is returned as it is: a "+41" in it is part of the resource's name, and does not stand for "A".
func (t Tags) unescapedURN() string {
	written := t.URN()
	tail, err := url.PathUnescape(strings.ReplaceAll(written, "+", "%"))
	if err != nil || tail == written || isAlwaysRaw(tail) {
		return written
	}
	for _, p := range []Placement{{}, {NoSpaces: true}} {
		if p.escape(tail) == withPlainPrefixes(written) {
			return tail
		}
	}
	return written
}

// isAlwaysRaw reports whether the tail of a URN has a type whose markers are never escaped, as on Azure.
func isAlwaysRaw(tail string) bool {
	qualifiedType, _, _ := strings.Cut(tail, resource.URNNameDelimiter)
	family := FamilyOf(tokens.Type(qualifiedType[strings.LastIndex(qualifiedType, resource.URNTypeDelimiter)+1:]))
	return family != nil && family.Usual.Raw
}

// escapedPrefix matches [awsReservedPrefix] with its colon escaped, in any letter case.
var escapedPrefix = regexp.MustCompile(`([Aa][Ww][Ss])\+3A`)

// withPlainPrefixes takes back the escapes that depend on where a marker is cut into tags, and on the release that wrote it.
func withPlainPrefixes(written string) string { return escapedPrefix.ReplaceAllString(written, "$1:") }

func digest(text string, digits int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:digits]
}

func (t Tags) String() string {
	text := fmt.Sprintf("%s=%q %s=%q", StackKey, t.Stack(), URNKey, t.URN())
	if t.Store() != "" {
		text += fmt.Sprintf(" %s=%q", StoreKey, t.Store())
	}
	return text
}

// IsKey reports whether a tag's key is one of the markers'.
func IsKey(key string) bool {
	for part := 1; part <= maxURNParts; part++ {
		if key == urnKey(part) {
			return true
		}
	}
	return key == StackKey || key == StoreKey
}

func urnKey(part int) string {
	if part == 1 {
		return URNKey
	}
	return URNKey + "-" + strconv.Itoa(part)
}

func stackValue(urn resource.URN) string { return string(urn.Project()) + "/" + string(urn.Stack()) }

// urnTail is the URN without the stack and the project, which the stack marker holds.
func urnTail(urn resource.URN) string { return string(urn.QualifiedType()) + "::" + urn.Name() }

// escape writes as +XX each byte that some AWS service rejects in a tag's value, and + itself.
func (p Placement) escape(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte("_.:/=-@", b) >= 0 || b == ' ' && !p.NoSpaces {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "+%02X", b)
		}
	}
	return escaped.String()
}
