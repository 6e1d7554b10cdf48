package host

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/stores"
)

// This file is the host's half of the debug log. The log says why a run did what it did, and which requests it made. It never has a
// property's value, an object's ID or an error's text, since any of those may have a secret in it.

// debugLog returns the logger for a job's session. Its lines go to the job if that has asked for them, and to the overseer's log.
func (j *job) debugLog(ctx context.Context, settings protocol.Settings) *slog.Logger {
	handlers := []slog.Handler{j.overseer.Log().Handler()}
	if settings.Debug {
		lines := newLineQueue(ctx, func(line string) {
			// A job that has gone needs no log.
			_, _ = link.Log.Call(ctx, j.link, line)
		})
		j.debugLines.Store(lines)
		handlers = append(handlers, slog.NewTextHandler(lines, &slog.HandlerOptions{Level: slog.LevelDebug}).WithAttrs([]slog.Attr{slog.String("side", "host")}))
	}
	return slog.New(slog.NewMultiHandler(handlers...))
}

// logStoreRequests returns the backend with a line in the log for each request to its store.
func logStoreRequests(ctx context.Context, backend diy.Backend, log *slog.Logger) diy.Backend {
	if !log.Enabled(ctx, slog.LevelDebug) {
		return backend
	}
	return backend.WrapAll(func(store stores.Store) stores.Store {
		return storeio.Wrap(store, func(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
			began := time.Now()
			err := send(ctx)
			log.Debug("store request", "operation", request.Operation, "key", shownKey(request.Key), "result", storeResult(err), "took", time.Since(began))
			return err
		})
	})
}

// shownKey returns a store key as the log may show it. When a stack releases an object, plunge stores a note whose key ends with
// the start of the object's ID. That part is left out, since an ID may hold a secret.
func shownKey(key string) string {
	if strings.Contains(key, claims.ReleasedFolder) && !strings.HasSuffix(key, "/") {
		return path.Dir(key) + "/..."
	}
	return key
}

func storeResult(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, stores.ErrNotFound):
		return "not found"
	case stores.LostRace(err):
		return "conflict"
	}
	return "failed"
}

// logProviderCalls returns an interceptor that adds a line to the log for each call to a provider, whether the engine or plunge made it.
func logProviderCalls(log *slog.Logger) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if !log.Enabled(ctx, slog.LevelDebug) {
			return invoke(ctx, method, request, response, conn, options...)
		}
		began, about := time.Now(), []any{"method", path.Base(method)}
		if withURN, ok := request.(interface{ GetUrn() string }); ok {
			about = append(about, "urn", withURN.GetUrn())
		}
		err := invoke(ctx, method, request, response, conn, options...)
		log.Debug("provider call", append(about, "result", status.Code(err), "took", time.Since(began))...)
		return err
	}
}
