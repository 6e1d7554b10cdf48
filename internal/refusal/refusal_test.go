package refusal

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePageOfErrorsHasEachNameWithItsExitCode(t *testing.T) {
	find := func(path, pattern string) [][]string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
	}
	declared, documented := map[string]string{}, map[string]string{}
	for _, match := range find("refusal.go", `Name += "(\w+)"`) {
		declared[match[1]] = strconv.Itoa((&Error{Name: Name(match[1])}).ExitCode())
	}
	for _, match := range find("../../docs/errors.md", "(?m)^\\| `(\\w+Error)` \\| (\\d+) \\| .+ \\|$") {
		documented[match[1]] = match[2]
	}
	require.Contains(t, declared, string(DeleteRefused))
	require.Equal(t, declared, documented)
}

func TestARefusalsText(t *testing.T) {
	refused := New(DeleteRefused, "%d queue is not ours", 1).About("queue", "id", "queue-1", "cause", "no marker").WithFix("Claim the queue.")
	const text = "DeleteRefusedError: 1 queue is not ours\n\n  queue\n    id:        queue-1\n    cause:     no marker\n\nClaim the queue."
	require.EqualError(t, refused, text)

	mask := strings.NewReplacer("queue", "[secret]").Replace
	require.EqualError(t, refused.Rewritten(mask), mask(text))
	require.EqualError(t, refused, text, "Rewritten makes a copy")
	require.Nil(t, (*Error)(nil).Rewritten(mask))

	require.True(t, Is(fmt.Errorf("wrapped: %w", refused), DeleteRefused))
	require.False(t, Is(refused, ImportRefused))
	require.False(t, Is(errors.New(text), DeleteRefused))
}

func TestOnlyANameWithControlCharactersIsQuoted(t *testing.T) {
	require.Equal(t, "café orders", Printable("café orders"))
	require.Equal(t, `"a\x1b[2J"`, Printable("a\x1b[2J"))
}

func TestARefusalEndsBySayingOnceWhetherAnythingWasChanged(t *testing.T) {
	for _, fix := range []string{"Wait.", "Nothing was changed. Wait."} {
		refused := New(StackHeld, "it is on hold").WithFix("%s", fix)
		require.Equal(t, "StackHeldError: it is on hold\n\nWait.\n\nNothing was changed.", refused.InFull(false))
		require.Equal(t, "StackHeldError: it is on hold\n\nWait.\n\n"+partlyChanged, refused.InFull(true))
	}
}
