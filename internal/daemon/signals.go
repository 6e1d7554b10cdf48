package daemon

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// ServeUntilSignalled starts a daemon, and returns when it has stopped. The first SIGINT or SIGTERM begins [Daemon.Stop], which
// gives the runs under way up to drain to end. A second signal disconnects them at once.
func ServeUntilSignalled(ctx context.Context, config Config, drain time.Duration) error {
	// Libraries use the default logger, so this makes their lines JSON too. Their debug lines are always left out, since they may
	// hold secrets.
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
