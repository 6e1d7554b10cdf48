package cli

import (
	"bytes"
	"errors"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/help"
	"github.com/plunge-iac/plunge/internal/cmdline"
	"github.com/plunge-iac/plunge/internal/settings"
)

var update = flag.Bool("update", false, "write docs/reference.md again")

func TestTheReferenceIsUpToDate(t *testing.T) {
	const path = "../../docs/reference.md"
	generated := help.Reference(appWith(t).newRoot(), newDaemonRoot(settings.Settings{}))
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(generated), 0o644))
	}
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, generated, string(written), "run: go generate ./internal/cli")
}

// allCommands returns the commands and the topics of both programs.
func allCommands(t *testing.T) []*cobra.Command {
	all := []*cobra.Command{appWith(t).newRoot(), newDaemonRoot(settings.Settings{})}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Commands()...)
	}
	return all
}

// parseExample reads a command line as plunge or plunged would, as far as it can without running the command.
func parseExample(t *testing.T, example string) (err error) {
	words, err := shellquote.Split(example)
	require.NoError(t, err)
	a := appWith(t)
	root, args := a.newRoot(), words[1:]
	if words[0] == "plunged" {
		root = newDaemonRoot(settings.Settings{})
	} else if args, err = a.expandShortForm(t.Context(), root, args); err != nil {
		return err
	}
	cmd, args, err := root.Find(args)
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err != nil {
		return err
	}
	args = cmd.Flags().Args()
	if cmd.Name() == "run" && args[0] == "pulumi" {
		// With a further argument, the reader asks about any flag that Pulumi's table lacks.
		reader := cmdline.Reader{Added: map[string][]string{"stack export": {agent.AtFlag + "="}}, Try: func([]string) error { return assert.AnError }}
		if _, err := reader.Read(append(slices.Clone(args[1:]), "--help")); err != nil {
			return err
		}
		return agent.Parse(nil, args[1:]).CheckAllowed()
	}
	return errors.Join(cmd.ValidateArgs(args), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

// commandInExample matches a command of plunge's or plunged's, up to a pipe, a redirection or a closing bracket.
var commandInExample = regexp.MustCompile(`(?m)\bplunged? (?:'[^']*'|[^'|>)&\n])+|\bplunged?$`)

func TestEachCommandHasExamplesThatParse(t *testing.T) {
	examples := map[string]string{}
	for _, cmd := range allCommands(t) {
		if !cmd.IsAdditionalHelpTopicCommand() {
			examples[cmd.CommandPath()] = cmd.Example
		}
	}
	for _, pulumis := range help.PulumiCommands {
		require.Equal(t, pulumis.Name, agent.Parse(nil, strings.Fields(pulumis.Name)).Name(), "Pulumi has no command of that name")
		examples["plunge "+pulumis.Name] = pulumis.Example
	}
	for name, text := range examples {
		found := commandInExample.FindAllString(strings.ReplaceAll(text, "\\\n", ""), -1)
		assert.NotEmpty(t, found, "%s has no example", name)
		for _, example := range found {
			assert.NoError(t, parseExample(t, example), example)
		}
	}
	for _, wrong := range []string{
		"plunge up --yse", "plunge stack adpot", "plunge status --yes", "plunge log show", "plunge stack recover", "plunge log --all -n 3", "plunged --port 1",
	} {
		assert.Error(t, parseExample(t, wrong), wrong)
	}
}

func TestTheFirstPageListsEachCommandUnderAJob(t *testing.T) {
	root := appWith(t).newRoot()
	stack, _, _ := root.Find([]string{"stack"})
	for _, cmd := range slices.Concat(root.Commands(), stack.Commands()) {
		if name := strings.TrimPrefix(cmd.CommandPath(), "plunge "); name != "help" {
			assert.Regexp(t, `\n  `+name+`  +[A-Z]`, help.Page(root, 0))
		}
	}
}

func TestEachPageFitsATerminalAndStandsAlone(t *testing.T) {
	root, pages := appWith(t).newRoot(), map[string]string{}
	for _, cmd := range allCommands(t) {
		pages[cmd.CommandPath()] = strings.Replace(help.Page(cmd, 80), "Examples:\n"+cmd.Example, "", 1)
	}
	for _, pulumis := range help.PulumiCommands {
		pages["pulumi "+pulumis.Name] = strings.Replace(pulumis.Page(root, 80), pulumis.Example, "", 1)
	}
	for name, page := range pages {
		assert.NotContains(t, page, "docs/", name)
		for line := range strings.SplitSeq(page, "\n") {
			assert.LessOrEqual(t, len(line), 80, "%s: %s", name, line)
		}
	}
	assert.NotContains(t, pages["plunge status"], "--max-deletes")
	for _, flag := range settings.Flags {
		assert.Contains(t, pages["pulumi up"], "--"+flag.Name)
	}
}

// An install has the programs and their help, but no docs.
func TestNoMessagePointsToADocsPageOrToAMissingTopic(t *testing.T) {
	root, topics := appWith(t).newRoot(), 0
	for _, folder := range []string{"..", "../../stores", "../../records"} {
		require.NoError(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			// The comments are left out.
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			for node := range ast.Preorder(file) {
				if text, isLiteral := node.(*ast.BasicLit); isLiteral {
					assert.NotRegexp(t, `docs/[\w-]+\.md`, text.Value, path)
					for _, pointer := range regexp.MustCompile(`plunge help ([a-z-]+)`).FindAllStringSubmatch(text.Value, -1) {
						found, _, _ := root.Find(pointer[1:])
						_, isPulumis := help.FindPulumiCommand(pointer[1])
						assert.True(t, found != root || isPulumis, "%s: %s", path, pointer[0])
						topics++
					}
				}
			}
			return nil
		}))
	}
	require.NotZero(t, topics)
}

func TestHelpWithNoPulumiStillHasPlungesPart(t *testing.T) {
	var out bytes.Buffer
	root := appWith(t).newRoot()
	root.SetOut(&out)
	root.SetArgs([]string{"help", "stack"})
	require.NoError(t, root.ExecuteContext(t.Context()))
	require.Regexp(t, `(?s)Commands that plunge adds:\n  adopt .*\n  eject `, out.String())
}
