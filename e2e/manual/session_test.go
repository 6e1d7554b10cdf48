package manual

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheStepsOfAPage(t *testing.T) {
	page := "Text\n```console\n$ ls\na\n$ true\n```\n```yaml\nkey: value\n```\n```sh\ncat <<EOF\n$ inside\nEOF\nwait\n```\n"
	console := []Step{{"ls", []string{"a"}}, {"true", []string{}}}
	require.Equal(t, console, Steps(page, "console"))
	require.Equal(t, append(console, Step{Command: "cat <<EOF\n$ inside\nEOF"}, Step{Command: "wait"}), Steps(page, "console", "sh"))
}

func TestWhichOutputAPageShows(t *testing.T) {
	step := Step{Shown: []string{"...", "+ 1 created in ...", "done"}}
	for output, want := range map[string]bool{
		"+ 1 created in 2s\ndone\n":            true,
		"one\ntwo\n+ 1 created in 2s\n\ndone ": true,
		"+ 2 created in 2s\ndone\n":            false,
		"+ 1 created in 2s\nwarning\ndone\n":   false,
		"+ 1 created in 2s\ndone\nerror\n":     false,
		"":                                     false,
	} {
		require.Equal(t, want, step.Matches(output), "%q", output)
	}
	require.False(t, Step{Shown: []string{}}.Matches("anything\n"))
	require.True(t, Step{}.Matches("anything\n"))
}
