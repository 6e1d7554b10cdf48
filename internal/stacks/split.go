package stacks

import (
	"context"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file has the checks for a split store, as on Kubernetes. There the records are Secrets in a cluster, which
// limits their size, and the checkpoint is in a separate DIY backend, which the store's URL names as its `metadata`.

// CheckRecordsAreHere refuses a stack in a split store if plunge's checkpoint shows that it has been deployed, and yet
// it has no records. Most likely the store's URL or the Kubernetes context names the wrong cluster, and `up` would
// create everything again.
func (s *Stack) CheckRecordsAreHere(ctx context.Context) error {
	backend := s.Store.Backend
	if !backend.IsSplit() || s.Checkpoint == nil || !s.Checkpoint.Ours || len(s.Checkpoint.Snapshot.Resources) == 0 ||
		!secrecy.HasKey(s.Checkpoint.Snapshot.Secrets) || len(s.Ledger.Stamp()) > 0 {
		return nil
	}
	// The stack may just have been ejected or removed, between the reads of its checkpoint and its records. Both commands
	// change the checkpoint before the last record goes, so a second read of it tells.
	if now, err := backend.Checkpoint(ctx, s.Name); err != nil || now == nil || !now.Ours {
		return err
	}
	return refusal.New(refusal.MissingRecords, "the metadata lists stack %s as deployed, and the store has no record of it", s.Name).
		WithFix("Check the Kubernetes context, and the namespace and folder in the store's URL. If the records are lost, restore\n"+
			"them or run: %s\nTo forget the stack, run: %s", s.Advice().Command("stack import --file <export>"), s.Advice().Command("stack rm --force"))
}

// CheckFits refuses a snapshot if any of its records would be too large for the store, and lists those. Call it before
// writing any of them, so that an import or an adoption does not stop half way.
func (s *Stack) CheckFits(snapshot *records.Snapshot) error {
	fits := s.Store.Backend.SizeCheck()
	if fits == nil {
		return nil
	}
	all := snapshot.Extras()
	for urn, now := range journal.ByURN(snapshot) {
		all = append(all, records.ForResource(s.Name, urn, now.States, now.Pending)...)
	}
	refused := claims.TooLarge(s.Name)
	for _, record := range all {
		body, err := record.Encode()
		if err != nil {
			return err
		}
		if !fits(body) {
			refused.About(string(record.URN)+record.Name, "record", record.KeyIn(s.Name))
		}
	}
	if len(refused.Items) > 0 {
		return refused
	}
	return nil
}
