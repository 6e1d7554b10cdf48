// Package markers knows the tags by which a live object names the stack and the resource that own it:
// their values, which types take them, and how they go into inputs and come out of outputs.
package markers

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// The marker keys. A long URN continues in URNKey + "-2" up to "-4".
const (
	StackKey = "plunge-stack"
	URNKey   = "plunge-urn"
)

const (
	maxValue    = 256
	maxURNParts = 4
	// reserved may not begin a tag's value in some AWS services.
	reserved = "aws:"
)

// Tags are the markers on one object, by key.
type Tags map[string]string

// Placement says where a type's markers go, and how they are spelt there.
type Placement struct {
	// Property is the top-level input and output that holds the tags.
	Property string
	// ReservesPrefix is set where a value may not begin with "aws:".
	ReservesPrefix bool
	// Raw writes the URN without escapes.
	Raw bool
}

// For returns the markers of a resource. It fails for a URN that is too long for them.
func (p Placement) For(urn resource.URN) (Tags, error) {
	tags := Tags{StackKey: stackValue(urn)}
	rest := []rune(tail(urn))
	if !p.Raw {
		rest = []rune(escape(tail(urn)))
	}
	for part := 1; len(rest) > 0; part++ {
		if part > maxURNParts {
			return nil, fmt.Errorf("its URN does not fit in %d tags of %d characters", maxURNParts, maxValue)
		}
		if p.ReservesPrefix && !p.Raw && strings.HasPrefix(strings.ToLower(string(rest)), reserved) {
			rest = []rune(strings.Replace(string(rest), ":", "+3A", 1))
		}
		cut := min(len(rest), maxValue)
		tags[urnKey(part)], rest = string(rest[:cut]), rest[cut:]
	}
	return tags, nil
}

// Stack is the "<project>/<stack>" that the markers name, or "".
func (t Tags) Stack() string { return t[StackKey] }

// URN is the URN marker as written, its continuations joined.
func (t Tags) URN() string {
	var joined strings.Builder
	for part := 1; part <= maxURNParts; part++ {
		joined.WriteString(t[urnKey(part)])
	}
	return joined.String()
}

// Name reports whether the markers are those of a resource, escaped or raw.
func (t Tags) Name(urn resource.URN) bool {
	if t.Stack() != stackValue(urn) {
		return false
	}
	written := t.URN()
	unescaped, err := url.PathUnescape(strings.ReplaceAll(written, "+", "%"))
	return written == tail(urn) || err == nil && !strings.Contains(written, "%") && unescaped == tail(urn)
}

func (t Tags) String() string {
	return fmt.Sprintf("%s=%q %s=%q", StackKey, t.Stack(), URNKey, t.URN())
}

func isKey(key string) bool {
	for part := 1; part <= maxURNParts; part++ {
		if key == urnKey(part) {
			return true
		}
	}
	return key == StackKey
}

func urnKey(part int) string {
	if part == 1 {
		return URNKey
	}
	return URNKey + "-" + strconv.Itoa(part)
}

func stackValue(urn resource.URN) string { return string(urn.Project()) + "/" + string(urn.Stack()) }

// tail is the URN without the stack and the project, which the stack marker holds.
func tail(urn resource.URN) string { return string(urn.QualifiedType()) + "::" + urn.Name() }

// escape writes as +XX each byte that some AWS service rejects in a tag's value, and + itself.
func escape(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte(" _.:/=-@", b) >= 0 {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "+%02X", b)
		}
	}
	return escaped.String()
}
