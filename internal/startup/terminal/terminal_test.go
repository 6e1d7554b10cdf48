package terminal

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTERMNamesAMultiplexerUntilItIsRestored(t *testing.T) {
	require.Equal(t, "screen", os.Getenv(variable))
	t.Setenv(variable, "screen")
	defer func(value string, set bool) { usersValue, wasSet = value, set }(usersValue, wasSet)
	for _, c := range []struct {
		value string
		set   bool
	}{{"xterm", true}, {"", true}, {"", false}} {
		usersValue, wasSet = c.value, c.set
		Restore()
		value, set := os.LookupEnv(variable)
		require.Equal(t, c.value, value)
		require.Equal(t, c.set, set)
	}
}
