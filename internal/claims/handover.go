package claims

import (
	"context"
	"errors"
	"fmt"

	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file writes the handover record, which closes a stack to other runs while a command such as `stack rename` makes its many writes.
//
// Nothing can stop a write that adds a record. If the command is paused on its way there, that write may land long after other runs have taken
// over, and would close a stack that is no longer the one which the command has read. So the record is first added as an announcement, which
// closes nothing. A second write, on condition that the announcement is still there, closes the stack. Any run that takes over removes the
// announcement before it writes, and the second write can then no longer land.

// Close stores a stack's handover record. Call [Ledger.Exclusive] first.
func (l *Ledger) Close(ctx context.Context, handover *records.Record) error {
	key := handover.KeyIn(l.stack)
	if l.Stored(key) == nil {
		if err := l.announceHandover(ctx, key, *handover); err != nil {
			return err
		}
	}
	// A record that says the same is written too, so that an earlier command's removal of it cannot land any more.
	l.staged[key] = handover
	if err := l.Commit(ctx); err != nil {
		return err
	}
	// If this command has been taken over just now, another may be finishing its work.
	return l.Confirm(ctx)
}

func (l *Ledger) announceHandover(ctx context.Context, key string, handover records.Record) error {
	handover.IsAnnouncement = true
	l.Stage(key, &handover)
	return l.Commit(ctx)
}

// HasAnnouncedHandover reports whether a command had announced, when the records were read, that it was about to close the stack.
func (l *Ledger) HasAnnouncedHandover() bool {
	raw := l.stored[l.stack.Key(records.KindHandover, "")].raw
	return raw != nil && raw.IsAnnouncement
}

// withoutAnnouncement returns nil for a handover record that is only an announcement, and any other record as it is.
func withoutAnnouncement(raw *records.Record) *records.Record {
	if raw != nil && raw.IsAnnouncement {
		return nil
	}
	return raw
}

// callOffHandover removes seen, which is what the store has at the key of the handover record, if it is only an announcement. Call it once this
// run may start to write, since the announcement's run has then ended. It returns [stores.ErrConflict] if the record has changed since.
func (l *Ledger) callOffHandover(ctx context.Context, seen stored) error {
	if seen.raw == nil || !seen.raw.IsAnnouncement {
		return nil
	}
	key := seen.raw.KeyIn(l.stack)
	if _, err := l.put(ctx, key, nil, seen.version); errors.Is(err, stores.ErrConflict) {
		return err
	} else if err != nil {
		return fmt.Errorf("remove record %s: %w", key, err)
	}
	l.log.DebugContext(ctx, "called off a handover whose run has ended")
	l.setStored(key, nil, "")
	return nil
}
