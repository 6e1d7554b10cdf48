package host

import (
	"context"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/stackops"
)

// serveRunLog answers the commands that read a stack's log of runs, go back by it, or prune it.
func (j *job) serveRunLog() {
	serveStacks(j, link.ListRuns, (*stackops.Commands).Log)
	serveStacks(j, link.ShowRun, (*stackops.Commands).ShowRun)
	serveStacks(j, link.Diff, (*stackops.Commands).Diff)
	serveStacks(j, link.Restore, func(s *stackops.Commands, ctx context.Context, request protocol.RestoreRequest) (report.Restore, error) {
		restored, err := s.Restore(ctx, request)
		if request.Confirmed != "" {
			j.overseer.Changed(backend.StackChange(request.Stack, "restore", err))
		}
		return restored, err
	})
	serveStacks(j, link.PruneLog, func(s *stackops.Commands, ctx context.Context, request protocol.PruneRequest) ([]protocol.Pruned, error) {
		all, err := s.PruneLog(ctx, request)
		for _, pruned := range all {
			if !request.DryRun {
				j.overseer.Changed(backend.StackChange(pruned.Stack, "log-prune", nil))
			}
		}
		return all, err
	})
}

// serveKeyChange answers `stack change-secrets-provider`.
func (j *job) serveKeyChange() {
	serveStacks(j, link.ReadKey, (*stackops.Commands).Key)
	serveStacks(j, link.ChangeKey, func(s *stackops.Commands, ctx context.Context, request protocol.KeyChangeRequest) (protocol.KeyChangeResult, error) {
		result, err := s.ChangeKey(ctx, request, func() error {
			_, err := link.KeyChanged.Call(ctx, j.link, link.None{})
			return err
		})
		j.overseer.Changed(backend.StackChange(request.Stack, "change-secrets-provider", err))
		return result, err
	})
}
