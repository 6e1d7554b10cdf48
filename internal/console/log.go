package console

import (
	"log/slog"
	"os"
	"strings"
)

// NewLog returns the job's debug log, which discards everything unless debug is set.
//
// Never give it a secret, a token, a configuration value, an object's ID, or the arguments of a command. Nor an error,
// whose text may quote any of those. It is not made slog's default, since libraries would then write to it too.
func NewLog(debug bool) *slog.Logger {
	if !debug {
		return slog.New(slog.DiscardHandler)
	}
	// Each `pulumi` of a script is a process of its own, and all of them share one stderr.
	return slog.New(slog.NewTextHandler(lineWriter{}, &slog.HandlerOptions{Level: slog.LevelDebug})).With("side", "job", "pid", os.Getpid())
}

// lineWriter takes one whole line in each write, as slog's handlers give them.
type lineWriter struct{}

func (lineWriter) Write(line []byte) (int, error) {
	return len(line), Println(strings.TrimSuffix(string(line), "\n"))
}
