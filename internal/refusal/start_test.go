package refusal

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAdaptAddsTheFlagsThatACommandLacksAndTakes(t *testing.T) {
	start := Start{Backend: "B", Dir: "my dir", Stack: "dev", ConfigFile: "C", PrivateNetwork: true, StockPath: "/bin/pulumi", StoreForStock: "u"}
	for message, want := range map[string]string{
		"run: plunge up --stack S\nThen wait.":  "run: plunge up --backend B --cwd 'my dir' --config-file C --private-network --stack S\nThen wait.",
		"  plunge stack export":                 "  plunge stack export --backend B --cwd 'my dir' --stack dev --private-network",
		"run: plunge reindex":                   "run: plunge reindex --backend B --cwd 'my dir' --private-network",
		"run: plunge doctor":                    "run: plunge doctor --backend B --cwd 'my dir' --private-network",
		"  plunge stack recover --backend X":    "  plunge stack recover --private-network --backend X",
		"run: pulumi stack export":              "run: PULUMI_BACKEND_URL='' /bin/pulumi stack export --cwd 'my dir' --stack dev",
		"run: " + StockOnStore + " cancel":      "run: PULUMI_BACKEND_URL=u /bin/pulumi cancel --cwd 'my dir' --stack dev",
		`to mark: plunge claim 'a'\'' --cwd b'`: `to mark: plunge claim --backend B --cwd 'my dir' --stack dev --private-network 'a'\'' --cwd b'`,
	} {
		assert.Equal(t, want, start.Adapt(message))
		assert.Equal(t, want, start.Adapt(want), "a second time")
		assert.Equal(t, message, Start{}.Adapt(message))
	}
	for _, message := range []string{"The next `plunge up` marks it.", "unknown: plunge cannot tell", "before it: NAME='a: plunge up'", "see: plunge upgrades"} {
		assert.Equal(t, message, start.Adapt(message))
	}
}

func TestAdaptSaysWhereAFlagGoes(t *testing.T) {
	variables := map[string]string{"max-deletes": "MAX", "no-replace": "KEEP"}
	for _, c := range []struct {
		form          Form
		message, want string
	}{
		{ShortForm, "again with: --max-deletes 3", "again with: --max-deletes 3"},
		{RunForm, "again with: --max-deletes 3", "again with (before the `--` of `plunge run`): --max-deletes 3"},
		{ShellenvForm, "again with: --max-deletes 3\nMore.", "again with (before the command): MAX=3\nMore."},
		{ShellenvForm, "again with: --no-replace=false", "again with (before the command): KEEP=false"},
		{ShellenvForm, "pass: --no-replace", "pass (before the command): KEEP=true"},
		{ShellenvForm, "again with: --max-deletes 'a b'", "again with (before the command): MAX='a b'"},
		{RunForm, "SomeError: --max-deletes is too low", "SomeError: --max-deletes is too low"},
		{ShellenvForm, "start plunged with: --allow-stack a/b", "start plunged with: --allow-stack a/b"},
	} {
		assert.Equal(t, c.want, Start{Form: c.form, Variables: variables}.Adapt(c.message))
	}
}

func TestSplitAdvice(t *testing.T) {
	for line, want := range map[string][2]string{
		"":                                     {},
		"plunge cannot tell. Upgrade plunge.":  {"plunge cannot tell. Upgrade plunge.", ""},
		"Or run: plunge unhold --stack x":      {"Or run:", "plunge unhold --stack x"},
		"  plunge stack import":                {"", "plunge stack import"},
		"  PULUMI_BACKEND_URL=u pulumi cancel": {"", "PULUMI_BACKEND_URL=u pulumi cancel"},
	} {
		text, command := SplitAdvice(line)
		require.Equal(t, want, [2]string{text, command}, line)
	}
}
