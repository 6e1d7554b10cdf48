package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file stores what is left of an update, and says what could not be.

func (u *Update) completeUpdate(ctx context.Context, status apitype.UpdateStatus) {
	if err := u.store(ctx); err != nil {
		u.fail(err)
	} else if !u.frozen && (u.failed == nil || u.ledger.Writes() > 0) {
		u.fail(u.storeConfig(ctx))
		u.fail(u.publish(ctx))
	}
	unstored := u.unstored()
	u.ledger.Release(ctx)
	if _, refused := errors.AsType[*refusal.Error](u.failed); u.failed != nil && !refused || len(u.ledger.Unrecorded()) > 0 || unstored != nil {
		u.session.notStored(u.describeLoss(ctx, unstored != nil), unstored)
	}
	if unstored != nil {
		// The results of these creates are known, so the user must not be told to go and look for their objects.
		for _, change := range unstored.Changes {
			if next := u.ledger.Next(change.Key); next != nil && len(next.Pending) == 0 {
				u.ledger.CloseCreates(change.Key)
			}
		}
	}
	result := apitype.FailedResult
	if status == apitype.UpdateStatusSucceeded && u.failed == nil {
		result = apitype.SucceededResult
	}
	program := u.request.Program
	u.session.remember(u.name, apitype.UpdateInfo{
		Kind: u.request.UpdateKind, StartTime: u.started.Unix(), EndTime: time.Now().Unix(), Result: result, Version: 1,
		Message: program.Metadata.Message, Environment: program.Metadata.Environment, Config: program.Config,
		ResourceChanges: u.changes,
	})
}

// storeConfig keeps the configuration for `config refresh`, and for a destroy outside the project.
func (u *Update) storeConfig(ctx context.Context) error {
	key := u.name.Key(records.KindConfig, "")
	u.ledger.Stage(key, &records.Record{Kind: records.KindConfig, Config: u.request.Program.Config})
	return u.ledger.Commit(ctx)
}

func (u *Update) describeLoss(ctx context.Context, saved bool) string {
	var text strings.Builder
	fmt.Fprintf(&text, "the state of stack %s was not stored whole", u.name)
	if _, refused := errors.AsType[*refusal.Error](u.failed); u.failed != nil && !refused {
		fmt.Fprintf(&text, ": %v", u.failed)
	}
	for i, state := range u.ledger.Unrecorded() {
		if i == 0 && saved {
			text.WriteString("\nThese objects exist, and no record holds them yet:")
		} else if i == 0 {
			text.WriteString("\nThese objects exist, and no record holds them. Import or delete each:")
		}
		fmt.Fprintf(&text, "\n  %s\n    id: %s", state.URN, secrecy.ShownID(state, u.keys.decrypt(ctx)))
	}
	return text.String()
}
