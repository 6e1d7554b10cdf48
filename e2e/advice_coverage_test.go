package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// nothingToPaste lists the refusals whose messages give no command, flag or setting, with what the user does instead.
var nothingToPaste = map[string]string{
	"EmulatorCredentials": "it names variables, whose values only the user has",
	"MissingMetadataURL":  "the user has to choose a place for the metadata",
	"NewerRecordFormat":   "upgrade plunge",
	"NotGranted":          "use another token, or have the grant changed",
	"RecordTooLarge":      "make the resource smaller, or choose another store",
	"UnknownQueryKey":     "correct the URL, from a list of keys",
	"UnsupportedCLI":      "upgrade Pulumi or plunge, or correct the command",
	"VersionMismatch":     "install one release of both programs",
}

// A refusal either has a test that follows its advice, or is listed above. The list is checked against the code that builds each message.
func TestEachRefusalsAdviceIsTried(t *testing.T) {
	t.Parallel()
	var declared []string
	raised, tried, advises := map[string]bool{}, map[string]bool{}, map[string]string{}
	positions := token.NewFileSet()
	require.NoError(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		// As the go command does, this takes every package of the repository, and no hidden folder.
		if err == nil && entry.IsDir() && path != ".." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		ast.PreorderStack(file, nil, func(node ast.Node, outer []ast.Node) bool {
			if constant, ok := node.(*ast.ValueSpec); ok && file.Name.Name == "refusal" && lastName(constant.Type) == "Name" {
				declared = append(declared, constant.Names[0].Name)
			}
			call, ok := node.(*ast.CallExpr)
			if !ok || len(call.Args) == 0 {
				return true
			}
			switch name := lastName(call.Args[0]); {
			case lastName(call.Fun) == "checkAdvice":
				tried[name] = true
			case lastName(call.Fun) == "New" && !strings.HasSuffix(path, "_test.go"):
				raised[name] = true
				if found := adviceIn(buildsMessage(outer)); found != nil {
					advises[name] = positions.Position(found.Pos()).String()
				}
			}
			return true
		})
		return nil
	}))
	require.Contains(t, declared, "DeleteRefused")
	for _, name := range []string{"EmptyRefresh", "OlderProgram", "RandomAutonamePattern"} {
		require.Contains(t, advises, name, "the search has to find a command, a flag and a setting where there is one")
	}
	for _, name := range declared {
		_, listed := nothingToPaste[name]
		assert.True(t, tried[name] != listed, "refusal.%s needs either a call of checkAdvice or an entry in nothingToPaste", name)
	}
	for name := range nothingToPaste {
		assert.Contains(t, declared, name)
		assert.True(t, raised[name], "the code that raises refusal.%s was not found, so its message has not been searched", name)
		assert.Empty(t, advises[name], "refusal.%s is in nothingToPaste, but its message has advice; test that with checkAdvice", name)
	}
}

// lastName is the identifier that an expression such as refusal.New ends with, or "".
func lastName(expression ast.Expr) string {
	switch e := expression.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

// buildsMessage returns the code that may add to a new refusal, given the nodes around it: the statement that returns
// it, or else the whole function.
func buildsMessage(outer []ast.Node) ast.Node {
	for _, node := range slices.Backward(outer) {
		switch node := node.(type) {
		case *ast.ReturnStmt:
			if !slices.ContainsFunc(outer, func(n ast.Node) bool { _, isClosure := n.(*ast.FuncLit); return isClosure }) {
				return node
			}
		case *ast.FuncDecl:
			return node
		}
	}
	return outer[len(outer)-1]
}

var (
	adviceText   = regexp.MustCompile(`(:|\n ) +((plunge|pulumi) [a-z]+( [a-z-]+)?( --|$|\n)|--[a-z]|[A-Z_]+=)`)
	adviceHelper = regexp.MustCompile(`^[cC]ommand(On)?$|.Command$|Setting$`)
)

// adviceIn finds text that has a command, a flag or a setting to paste, or the call of a function that spells one.
func adviceIn(code ast.Node) ast.Node {
	for node := range ast.Preorder(code) {
		switch node := node.(type) {
		case *ast.BasicLit:
			if text, err := strconv.Unquote(node.Value); err == nil && adviceText.MatchString(text) {
				return node
			}
		case *ast.CallExpr:
			if spellsAdvice(node) {
				return node
			}
		}
	}
	return nil
}

// spellsAdvice reports whether a call is of a function that spells a command or a setting, in whichever package.
func spellsAdvice(call *ast.CallExpr) bool {
	// A Command of package exec starts a process, and one that is given no words reports what the user has typed.
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok && selector.Sel.Name == "Command" {
		return lastName(selector.X) != "exec" && len(call.Args) > 0
	}
	return adviceHelper.MatchString(lastName(call.Fun))
}
