package report_test

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/pgavlin/goldmark"
	"github.com/pgavlin/goldmark/extension"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// awkward is text that a terminal, a shell or Markdown would each make something of.
const awkward = "注文 \x1b[2J\r\u202e a|b `c` ``` <img src=x> @octocat [d](https://example.com) www.example.com *e* it's $(f) 100%\n# g\n\nh"

func urn(name string) resource.URN {
	return resource.URN("urn:pulumi:dev::shop::aws:sqs/queue:Queue::" + name)
}

func node(name, parent string) report.Resource {
	r := report.Resource{URN: urn(name), Name: name, Type: "aws:sqs/queue:Queue", Owner: report.OwnedByMarker}
	if parent != "" {
		r.Parent = urn(parent)
	}
	return r
}

func awkwardStatus() report.Status {
	runner := records.Runner{User: awkward, Host: awkward, CIJob: awkward}
	resources := []report.Resource{node(awkward, ""), {
		URN: urn("b"), Name: strings.Repeat("名", 60), Parent: urn(awkward), Type: awkward, Owner: report.OwnedByRecord, Why: awkward, HeldBy: "run",
		NamedBy: records.NamedByProvider, LastChange: &report.Change{Time: time.Now(), By: &runner},
		PendingDeletes: []resource.ID{awkward}, PendingOperations: []report.Operation{{Type: awkward}},
	}, {URN: urn("c"), Name: "c", Owner: report.NotYetMarked}}
	return report.NewStatus(report.Stack{
		Name: "shop/dev", KeptBy: report.KeptByPlunge, Runs: []report.Run{{ID: "run", By: runner}},
		Hold:     &report.Hold{Reason: awkward, By: runner, Command: "plunge unhold"},
		Problems: []report.Problem{{Cause: awkward, Details: []string{awkward}, Fix: "Mend it, which takes a while, with: plunge state repair"}},
	}, resources)
}

func awkwardAudit() report.Audit {
	value, _ := json.Marshal(awkward)
	return report.NewAudit("shop/dev", []report.Object{{
		State: report.Drifted, URN: urn(awkward), Type: awkward, ID: awkward, Detail: awkward, Markers: map[string]string{"plunge-stack": awkward},
		Properties: []report.Property{{Path: awkward, Live: value}, {Path: "`", Secret: true}},
		Remedies:   []report.Remedy{{Purpose: "To mend it", Command: "plunge " + refusal.Quoted(awkward)}},
	}}, []report.Unlisted{{Package: "aws", Types: []string{awkward}, Why: awkward}, {Package: awkward, Why: "no reason"}})
}

func TestTextFitsEveryWidthAndCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	deep := []report.Resource{node("n", "")}
	for name := "n"; len(name) < 30; name += "n" {
		deep = append(deep, node(name+"n", name), node(name+"z", name))
	}
	colours := regexp.MustCompile("\x1b\\[[0-9]*m")
	for _, page := range []interface{ Text(report.Screen) string }{
		awkwardStatus(), awkwardAudit(), report.Overview{Stacks: []report.Stack{awkwardStatus().Stack, {Name: "shop/damaged"}}}, report.NewStatus(report.Stack{}, deep),
	} {
		commands := regexp.MustCompile(`(?m)^ +plunge (claim|unhold|state|').*$`)
		whole := commands.FindAllString(page.Text(report.Screen{}), -1)
		for width := 20; width <= 200; width += 3 {
			text := page.Text(report.Screen{Width: width})
			require.False(t, strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }), "%q", text)
			require.Equal(t, whole, commands.FindAllString(text, -1))
			for line := range strings.Lines(commands.ReplaceAllString(text, "")) {
				require.LessOrEqual(t, ansi.StringWidth(line), width, "%s", text)
			}
			coloured := page.Text(report.Screen{Width: width, Colour: true})
			require.NotEqual(t, text, coloured)
			require.Equal(t, strings.Fields(text), strings.Fields(colours.ReplaceAllString(coloured, "")))
		}
	}
}

func TestAPrintedCommandGivesTheShellTheSameWords(t *testing.T) {
	t.Parallel()
	for _, text := range []string{awkwardAudit().Text(report.Screen{Width: 40}), awkwardAudit().Markdown()} {
		command := regexp.MustCompile(`(?m)^ *plunge '.*$`).FindString(text)
		words, err := exec.CommandContext(t.Context(), "/bin/sh", "-c", `plunge() { printf '%s|' "$@"; }; `+command).Output()
		require.NoError(t, err)
		require.Equal(t, awkward+"|", string(words))
	}
}

func TestUsersTextIsOnlyEverCodeInMarkdown(t *testing.T) {
	t.Parallel()
	var html bytes.Buffer
	require.NoError(t, goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(awkwardAudit().Markdown()), &html))
	require.Contains(t, html.String(), "a|b `c` ``` &lt;img src=x&gt; @octocat [d](https://example.com)")
	outside := regexp.MustCompile(`<code[^>]*>[^<]*</code>`).ReplaceAllString(html.String(), "_")
	require.Equal(t, `<h2>Audit of stack _</h2> <p>1 finding. 1 object: 1 drifted.</p> <h3>Drifted: _</h3> `+
		`<ul> <li>_</li> <li>_</li> <li>_: recorded absent, live _</li> <li>_: a secret, which differs</li> </ul> <p>To mend it:</p> <pre>_</pre> `+
		`<h3>Not listed</h3> <p>An orphan among these would be missed.</p> <ul> <li>_: _</li> <li>every type of _: no reason</li> </ul>`,
		strings.Join(strings.Fields(outside), " "))
}

func TestALongValueShowsWhereItDiffers(t *testing.T) {
	t.Parallel()
	value := func(middle string) json.RawMessage {
		return json.RawMessage(`"` + strings.Repeat("é", 900) + middle + strings.Repeat("z", 900) + `"`)
	}
	text := report.NewAudit("", []report.Object{{State: report.Drifted, Properties: []report.Property{{Recorded: value("Allow"), Live: value("Deny")}}}}, nil).Text(report.Screen{})
	require.Regexp(t, `recorded …é+Allowz+…, live …é+Denyz+…\n`, text)
	require.Less(t, len(text), 900)
}

func TestABrokenStateIsStillATree(t *testing.T) {
	t.Parallel()
	status := report.NewStatus(report.Stack{}, []report.Resource{
		node("y", "x"), node("x", "y"), node("self", "self"), node("lost", "nowhere"), node("c", "b"), node("d", "a"), node("b", "a"), node("a", ""),
	})
	var lines []string
	for line := range strings.Lines(status.Text(report.Screen{})) {
		if name, _, isRow := strings.Cut(line, "aws:"); isRow {
			lines = append(lines, strings.TrimSpace(name))
		}
	}
	require.Equal(t, []string{"a", "├─ b", "│  └─ c", "└─ d", "lost", "self", "x", "└─ y"}, lines)
	require.Equal(t, report.Counts{Resources: 8, Marker: 8}, status.Counts)
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	for states, want := range map[string]int{
		"": 0, "in-sync changing": 0, "in-sync unknown": 1, "unknown gone": 2, "drifted": 2, "unmarked": 2, "other-owner": 2, "orphan": 2,
	} {
		var objects []report.Object
		for state := range strings.FieldsSeq(states) {
			objects = append(objects, report.Object{State: report.State(state)})
		}
		require.Equal(t, want, report.NewAudit("", objects, []report.Unlisted{{}}).Result.ExitCode(), states)
	}
}

func TestEachCommandOfAFixHasALineOfItsOwn(t *testing.T) {
	t.Parallel()
	fix := "Save it first:\n  plunge stack export\n  plunge stack import\nTo forget it, run: plunge stack rm"
	text := report.NewStatus(report.Stack{Problems: []report.Problem{{Cause: "lost", Fix: fix}}}, nil).Text(report.Screen{})
	require.Contains(t, text, "  Save it first:\n    plunge stack export\n    plunge stack import\n  To forget it, run:\n    plunge stack rm\n")
}
