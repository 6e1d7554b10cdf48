package daemon

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// ServeUntilSignalled runs a daemon. The first SIGINT or SIGTERM makes it drain, and the second ends the wait for its runs.
func ServeUntilSignalled(ctx context.Context, config Config, drain time.Duration) error {
	// What libraries log is then JSON too. Their debug lines stay out, since nothing keeps a secret from those.
	slog.SetDefault(NewLog(false))
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	// A log collector that goes away must not end the runs.
	signal.Ignore(syscall.SIGPIPE)
	first, onFirst := context.WithCancel(ctx)
	second, onSecond := context.WithCancel(ctx)
	go func() {
		<-signals
		onFirst()
		<-signals
		onSecond()
	}()
	d, err := Start(first, config)
	if err != nil {
		if first.Err() != nil {
			return nil //nolint:nilerr // it was asked to stop
		}
		return err
	}
	<-first.Done()
	d.Stop(second, drain)
	return nil
}
