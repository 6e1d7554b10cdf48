package console

import (
	"log/slog"
	"os"
	"strings"
)

// NewLog returns the debug log of the job, the side of plunge that runs `pulumi`. Its lines say side=job, to tell them
// apart from those of the host, the side that keeps the state. It discards everything unless debug is set, which the
// user asks for with PLUNGE_LOG=debug.
//
// Never give it a secret, a token, a configuration value, a cloud resource's ID, or the arguments of a command.
// Never give it an error either, since its text may quote any of those. It is not made slog's default, since libraries
// would then write to it too.
func NewLog(debug bool) *slog.Logger {
	if !debug {
		return slog.New(slog.DiscardHandler)
	}
	// A script that plunge runs may call `pulumi` many times. Each call is a plunge process of its own, and all of them
	// share one stderr, so the pid tells their lines apart.
	return slog.New(slog.NewTextHandler(lineWriter{}, &slog.HandlerOptions{Level: slog.LevelDebug})).With("side", "job", "pid", os.Getpid())
}

// lineWriter passes each write to Println. It expects one whole line in each, which is how slog's handlers write.
type lineWriter struct{}

func (lineWriter) Write(line []byte) (int, error) {
	return len(line), Println(strings.TrimSuffix(string(line), "\n"))
}
