// Package records defines plunge's stored format. It splits a stack's state into one record for each resource and
// output, gives each a key, encodes and checks them, and assembles them into a Pulumi snapshot again. docs/formats.md
// describes the format.
//
// An object is the real thing in a cloud that a resource stands for. Its markers are the tags or labels that plunge puts
// on it, which name its stack, its URN and its store. A store is the backend that keeps the records, each under a key. A
// run is one plunge command at work on a stack, and its lease is the record that tells other runs that it is alive.
//
// The package does no I/O, and must not know of any store, or of how runs claim and write records.
package records

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// Stack identifies a Pulumi stack by its project and its name.
type Stack struct {
	Project string `json:"project"`
	Name    string `json:"name"`
}

func (s Stack) String() string { return s.Project + "/" + s.Name }

// QualifiedName is the name by which Pulumi's CLI finds the stack from any directory. A DIY backend has a single
// organization, which is called "organization".
func (s Stack) QualifiedName() string { return "organization/" + s.String() }

var validName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)

// Check rejects names that Pulumi does not allow, or that cannot be a segment of a key.
func (s Stack) Check() error {
	for _, name := range []string{s.Project, s.Name} {
		if !validName.MatchString(name) || name == "." || name == ".." {
			return fmt.Errorf("%q cannot name a project or a stack; use up to 100 letters, digits, '-', '_' or '.'", name)
		}
	}
	return nil
}

// Prefix begins the key of each of the stack's records.
func (s Stack) Prefix() string { return "stacks/" + s.String() + "/" }

// RunsPrefix begins the key of each lease of the stack's runs.
func (s Stack) RunsPrefix() string { return "runs/" + s.String() + "/" }

// RootURN is the URN of the resource that holds the stack's outputs.
func (s Stack) RootURN() resource.URN {
	return resource.DefaultRootStackURN(tokens.QName(s.Name), tokens.PackageName(s.Project))
}

// Key is where the stack keeps the record of that kind and name. For a resource the name is its URN.
func (s Stack) Key(kind Kind, name string) string {
	switch kind {
	case KindResource:
		readable := name
		if urn := resource.URN(name); urn.IsValid() {
			readable = urn.Name()
		}
		return s.Prefix() + "resources/" + keySegment(readable, name)
	case KindOutput, KindSnippet, KindExtension:
		return s.Prefix() + string(kind) + "s/" + keySegment(name, name)
	case KindRun:
		return s.RunsPrefix() + name
	case KindReleased:
		return "released/" + s.String() + "/" + keySegment(name, name)
	default:
		return s.Prefix() + string(kind)
	}
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// keySegment returns the last part of a record's key: a short form of the readable name, and a hash of the identity,
// which alone makes it unique. It is short and in lower case, so that every store takes it.
func keySegment(readable, identity string) string {
	const maxSlug = 40
	slug := notInSlug.ReplaceAllString(strings.ToLower(readable), "-")
	slug = strings.Trim(slug[:min(len(slug), maxSlug)], "-")
	sum := sha256.Sum256([]byte(identity))
	return strings.TrimPrefix(slug+"-"+hex.EncodeToString(sum[:16]), "-")
}
