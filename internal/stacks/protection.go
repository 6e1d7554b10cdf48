package stacks

import (
	"context"
	"errors"
	"fmt"

	"github.com/plunge-iac/plunge/internal/guards"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file reads and writes the rules that `plunge protect` keeps with a stack.

// ReadProtection returns a stack's rules as the store has them now. The stack need not exist. version is empty if no
// rules are stored, and is set even if the stored ones cannot be decoded.
func (s *Store) ReadProtection(ctx context.Context, name records.Stack) (_ guards.Protected, version stores.Version, _ error) {
	protected := guards.Protected{Stack: name}
	object, err := s.Backend.Records().Get(ctx, name.ProtectionKey())
	if errors.Is(err, stores.ErrNotFound) {
		return protected, "", nil
	}
	if err != nil {
		return protected, "", fmt.Errorf("read the rules that protect stack %s: %w", name, err)
	}
	protected.Rules, err = records.DecodeProtection(name, object.Body)
	return protected, object.Version, err
}

// WriteProtection stores a stack's rules, on condition that the stored ones are still at version seen.
func (s *Store) WriteProtection(ctx context.Context, name records.Stack, rules records.Protection, seen stores.Version) error {
	store, key := s.Backend.Records(), name.ProtectionKey()
	body, err := rules.Encode()
	switch {
	case err != nil:
	case rules.IsZero():
		err = store.Delete(ctx, key, seen)
	case seen == "":
		_, err = store.Create(ctx, key, body)
	default:
		_, err = store.Update(ctx, key, body, seen)
	}
	if err != nil {
		return fmt.Errorf("write the rules that protect stack %s: %w; run the command again", name, err)
	}
	return nil
}

// CheckProtection reads the stack's rules, and returns what check makes of them.
func (s *Stack) CheckProtection(ctx context.Context, check func(guards.Protected) error) error {
	protected, _, err := s.Store.ReadProtection(ctx, s.Name)
	if err != nil {
		return err
	}
	return check(protected)
}

// CheckMayDrop refuses to drop the records of those states, as a release does, if any is protected.
func (s *Stack) CheckMayDrop(ctx context.Context, states ...*records.State) error {
	return s.CheckProtection(ctx, func(p guards.Protected) error { return p.CheckKeeps(states, nil) })
}

// CheckMayBecome refuses to give the stack a state in which a protected object has lost its record or its protection.
func (s *Stack) CheckMayBecome(ctx context.Context, next *records.Snapshot) error {
	return s.CheckProtection(ctx, func(p guards.Protected) error { return p.CheckKeeps(s.StoredStates(), next.Resources) })
}

// CheckMayLeave refuses a command that gives a protected stack another name or another keeper.
func (s *Stack) CheckMayLeave(ctx context.Context, command string) error {
	return s.CheckProtection(ctx, func(p guards.Protected) error { return p.CheckStays(command) })
}

// StoredStates returns the states in the stack's stored records, whether or not they form a whole snapshot.
func (s *Stack) StoredStates() (states []*records.State) {
	for _, record := range s.Ledger.ResourcesWithClaims() {
		states = append(states, record.States...)
	}
	return states
}
