package records

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// Protection is the set of rules that `plunge protect` stores with a stack. They hold for every run, whatever its flags
// and variables say. The zero value allows everything.
type Protection struct {
	// NoDestroy refuses `destroy`, and any other run that would delete all the stack's objects.
	NoDestroy bool `json:"noDestroy,omitempty"`
	// NoStackRm refuses `stack rm`.
	NoStackRm bool `json:"noStackRm,omitempty"`
	// Types and URNs name the resources that may not be replaced or deleted, or be dropped from the state.
	Types []tokens.Type  `json:"types,omitempty"`
	URNs  []resource.URN `json:"urns,omitempty"`
	// DeleteLimit is how many objects one run may delete. Nil sets no limit.
	DeleteLimit *int `json:"deleteLimit,omitempty"`
	// RequireVetting refuses a run whose settings would let an object be deleted without a check of its markers.
	RequireVetting bool `json:"requireVetting,omitempty"`
	// AllowRecordOwned lists the types that a run may exempt from that check all the same.
	AllowRecordOwned []tokens.Type `json:"allowRecordOwned,omitempty"`
}

// ProtectionKey returns the key of the stack's rules. It lies outside [Stack.Prefix], so no command that replaces or
// removes the stack's state touches them.
func (s Stack) ProtectionKey() string { return "protections/" + s.String() + "/rules" }

// IsZero reports whether there is no rule.
func (p Protection) IsZero() bool { return len(p.Rules()) == 0 }

// Covers reports whether a rule names a resource or its type.
func (p Protection) Covers(urn resource.URN) bool {
	return slices.Contains(p.URNs, urn) || urn.IsValid() && slices.Contains(p.Types, urn.Type())
}

// Rules spells each rule as the flag of `plunge protect` that stores it, quoted for a shell.
func (p Protection) Rules() (flags []string) {
	add := func(isSet bool, words ...string) {
		if isSet {
			flags = append(flags, refusal.Command(words...))
		}
	}
	add(p.NoDestroy, "--no-destroy")
	add(p.NoStackRm, "--no-stack-rm")
	for _, protected := range p.Types {
		add(true, "--type", string(protected))
	}
	for _, protected := range p.URNs {
		add(true, "--urn", string(protected))
	}
	if p.DeleteLimit != nil {
		add(true, "--delete-limit", strconv.Itoa(*p.DeleteLimit))
	}
	add(p.RequireVetting, "--require-vetting")
	for _, exempt := range p.AllowRecordOwned {
		add(true, "--allow-record-owned", string(exempt))
	}
	return flags
}

// With returns the rules with more added. A limit in more takes the place of the one in p.
func (p Protection) With(more Protection) Protection {
	p.NoDestroy, p.NoStackRm, p.RequireVetting = p.NoDestroy || more.NoDestroy, p.NoStackRm || more.NoStackRm, p.RequireVetting || more.RequireVetting
	p.Types, p.URNs, p.AllowRecordOwned = union(p.Types, more.Types), union(p.URNs, more.URNs), union(p.AllowRecordOwned, more.AllowRecordOwned)
	if more.DeleteLimit != nil {
		p.DeleteLimit = more.DeleteLimit
	}
	return p
}

// Without returns the rules that are not in fewer. Any limit in fewer removes the one in p, and the exemptions from
// vetting go when that rule does.
func (p Protection) Without(fewer Protection) Protection {
	p.NoDestroy, p.NoStackRm, p.RequireVetting = p.NoDestroy && !fewer.NoDestroy, p.NoStackRm && !fewer.NoStackRm, p.RequireVetting && !fewer.RequireVetting
	p.Types, p.URNs, p.AllowRecordOwned = except(p.Types, fewer.Types), except(p.URNs, fewer.URNs), except(p.AllowRecordOwned, fewer.AllowRecordOwned)
	if fewer.DeleteLimit != nil {
		p.DeleteLimit = nil
	}
	if fewer.RequireVetting {
		p.AllowRecordOwned = nil
	}
	return p
}

func union[T ~string](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func except[T ~string](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(member T) bool { return slices.Contains(b, member) })
}

// Check rejects rules that could never apply to the stack, since their author would take the stack for protected.
func (p Protection) Check(stack Stack) error {
	for _, token := range slices.Concat(p.Types, p.AllowRecordOwned) {
		isOdd := func(r rune) bool {
			return r == '*' || r == '$' || r == ',' || unicode.IsSpace(r) || !unicode.IsGraphic(r)
		}
		if parts := strings.Split(string(token), ":"); len(parts) != 3 || parts[0] == "" || parts[2] == "" || strings.ContainsFunc(string(token), isOdd) {
			return fmt.Errorf("%q is not a resource type; give one in full, with no wildcard, such as aws:rds/instance:Instance", token)
		}
	}
	for _, urn := range p.URNs {
		if !urn.IsValid() || strings.Contains(string(urn.QualifiedType()), "*") {
			return fmt.Errorf("%q is not a URN; `plunge stack --show-urns` lists the stack's resources", urn)
		}
		if string(urn.Stack()) != stack.Name || string(urn.Project()) != stack.Project {
			return fmt.Errorf("%q is not a resource of stack %s; `plunge stack --show-urns` lists those that are", urn, stack)
		}
	}
	if p.DeleteLimit != nil && *p.DeleteLimit < 0 {
		return fmt.Errorf("--delete-limit is %d; give a number of objects, 0 or more", *p.DeleteLimit)
	}
	if len(p.AllowRecordOwned) > 0 && !p.RequireVetting {
		return errors.New("--allow-record-owned is an exception to --require-vetting, which the stack does not have; give both")
	}
	return nil
}

const kindProtection Kind = "protection"

// storedProtection is a stack's rules as they are stored, with the same first fields as every record.
type storedProtection struct {
	Format  int    `json:"format"`
	WriteID string `json:"writeId"`
	Kind    Kind   `json:"kind"`
	Protection
}

// Encode returns the bytes of one write of the rules.
func (p Protection) Encode() ([]byte, error) {
	body, err := json.MarshalIndent(storedProtection{Format: Format, WriteID: rand.Text(), Kind: kindProtection, Protection: p}, "", "  ")
	return append(body, '\n'), err
}

// DecodeProtection reads what is stored at [Stack.ProtectionKey]. Rules that cannot be read give a refusal, and so does
// a rule that this plunge does not know, since it could not enforce that.
func DecodeProtection(stack Stack, body []byte) (Protection, error) {
	var stored storedProtection
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&stored)
	if stored.Format > Format {
		return Protection{}, refusal.New(refusal.NewerRecordFormat, "a newer plunge has protected stack %s", stack).
			About(stack.ProtectionKey()).WithFix("Upgrade plunge.")
	}
	if err == nil && stored.Kind != kindProtection {
		err = fmt.Errorf("its kind is %q", stored.Kind)
	}
	if err == nil {
		err = stored.Check(stack)
	}
	if err != nil {
		return Protection{}, refusal.New(refusal.DamagedRecord, "stack %s has rules that cannot be read, so nothing that they might forbid is allowed", stack).
			About(stack.ProtectionKey(), "cause", err.Error()).
			WithFix("`plunge log` shows what they were. Before you store them again, remove them with: %s", stack.UnprotectCommand("--all"))
	}
	return stored.Protection, nil
}

// UnprotectCommand is the command line that lifts some of the stack's rules. The flags must be quoted already.
func (s Stack) UnprotectCommand(flags ...string) string {
	return refusal.Command("plunge", "unprotect", "--stack", s.QualifiedName()) + " " + strings.Join(flags, " ")
}
