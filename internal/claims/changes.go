package claims

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// ChangedByOthers reads the stack's resource records as they are now, and returns those that other runs have written
// since this ledger read them. A record that they have removed maps to nil. It changes nothing of the ledger's own view.
func (l *Ledger) ChangedByOthers(ctx context.Context) (map[resource.URN]*records.Record, error) {
	now, err := l.list(ctx, l.stack.Prefix()+"resources/", l.stored)
	if err != nil {
		return nil, err
	}
	changed := map[resource.URN]*records.Record{}
	for key, s := range now {
		if s.version != l.stored[key].version && !l.claimedByUs(s.raw) {
			changed[s.raw.URN] = s.raw
		}
	}
	for key, s := range l.stored {
		if s.raw.Kind == records.KindResource && now[key].raw == nil && len(l.unconfirmed[key]) == 0 {
			changed[s.raw.URN] = nil
		}
	}
	return changed, nil
}
