package runlog

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// Reencrypt moves the secrets that the log has under one key to another, with convert. No other run may be at work on the stack.
// Each part names its own key, so the log is sound wherever this stops. A part that is under a third key, or that convert fails on,
// stays as it is. It returns how many entries have such a part.
func (l Log) Reencrypt(ctx context.Context, from, to *apitype.SecretsProvidersV1, convert func(*records.Record) (*records.Record, error)) (others int, _ error) {
	for entry, err := range l.Newest(ctx, storeio.ParallelWrites) {
		var parts []storedPart
		if err == nil {
			parts, err = l.moreParts(ctx, entry, recordParts)
		}
		if err != nil {
			return others, err
		}
		hasOtherKey := false
		for _, part := range append(parts, storedPart{Part: &entry.Part, key: l.keyOf(entry.Number)}) {
			if !slices.ContainsFunc(part.Replaced, func(record *records.Record) bool { return len(record.Ciphertexts()) > 0 }) || secrecy.SameKey(part.Secrets, to) {
				continue
			}
			converted := slices.Clone(part.Replaced)
			isMoved := secrecy.SameKey(part.Secrets, from)
			for i := 0; i < len(converted) && isMoved; i++ {
				converted[i], err = convert(converted[i])
				isMoved = err == nil
			}
			if !isMoved {
				hasOtherKey = true
				continue
			}
			part.Secrets, part.Replaced = to, converted
			var whole any = part.Part
			if part.Part == &entry.Part {
				whole = entry
			}
			if _, err := l.overwrite(ctx, part.key, whole, part.version); err != nil {
				return others, err
			}
		}
		if hasOtherKey {
			others++
		}
	}
	return others, nil
}
