package run

import (
	"context"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file has the checks for a store whose records lie apart from DIY's files, and are limited in size.

// checkRecordsAreHere refuses a stack that the metadata lists as deployed and of which there is no record
// at all. The URL or the context names another cluster, and `up` would create everything again.
func (o *openStack) checkRecordsAreHere(ctx context.Context) error {
	backend := o.session.backend
	if !backend.IsSplit() || o.checkpoint == nil || !o.checkpoint.Ours || len(o.checkpoint.Snapshot.Resources) == 0 ||
		!secrecy.HasKey(o.checkpoint.Snapshot.Secrets) || len(o.ledger.Stamp()) > 0 {
		return nil
	}
	// An eject or a removal changes the checkpoint before the last record goes.
	if now, err := backend.Checkpoint(ctx, o.name); err != nil || now == nil || !now.Ours {
		return err
	}
	return refusal.New(refusal.MissingRecords, "the metadata lists stack %s as deployed, and the store has no record of it", o.name).
		WithFix("Check the Kubernetes context, and the namespace and folder in the store's URL. If the records are lost, restore\n"+
			"them or run: %s\nTo forget the stack, run: %s", o.command("stack import --file <export>"), o.command("stack rm --force"))
}

// checkFits refuses a snapshot ahead of its first write, if one of its records would be too large.
func (o *openStack) checkFits(snapshot *records.Snapshot) error {
	fits := o.session.backend.Limit()
	if fits == nil {
		return nil
	}
	all := snapshot.Extras()
	for urn, now := range byURN(snapshot) {
		all = append(all, records.ForResource(o.name, urn, now.States, now.Pending)...)
	}
	refused := claims.TooLarge(o.name)
	for _, record := range all {
		body, err := record.Encode()
		if err != nil {
			return err
		}
		if !fits(body) {
			refused.About(string(record.URN)+record.Name, "record", record.KeyIn(o.name))
		}
	}
	if len(refused.Items) > 0 {
		return refused
	}
	return nil
}
