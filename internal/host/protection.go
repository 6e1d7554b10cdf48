package host

import (
	"context"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/stackops"
)

// serveProtection answers the calls of `plunge protect` and `plunge unprotect`.
func (j *job) serveProtection() {
	serveStacks(j, link.ShowProtection, (*stackops.Commands).Protection)
	serveStacks(j, link.ChangeProtection, func(s *stackops.Commands, ctx context.Context, change protocol.ProtectionChange) (protocol.ProtectionResult, error) {
		result, err := s.ChangeProtection(ctx, change)
		command := "protect"
		if change.Add.IsZero() {
			command = "unprotect"
		}
		if result.Changed || err != nil {
			j.overseer.Changed(backend.StackChange(change.Stack, command, err))
		}
		return result, err
	})
}
