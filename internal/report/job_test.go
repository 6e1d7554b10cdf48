package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
)

func TestAJobsReport(t *testing.T) {
	t.Parallel()
	const odd = "a`b\n# @all <img>"
	job := report.Job{Commands: []report.JobCommand{{
		Command: "preview", Result: report.CommandRefused, ExitCode: new(42), Refusal: refusal.New(refusal.GuardRefused, "no\n```\n\x1b"),
		Decisions: protocol.Decisions{
			Stack: "shop/dev", Binds: []protocol.Bind{{URN: "jobs", ID: odd}},
			Drift: []protocol.Drift{{URN: "mail", Finding: protocol.DriftChanged, Properties: []string{"value"}, Action: protocol.UndoDrift}},
		},
		ReadersAtRisk: []report.ReaderAtRisk{{Stack: "web/dev", Resource: "site", Uses: "q-1", Change: "deleted"}},
	}}}
	require.Equal(t, strings.Join([]string{
		"## What plunge decided", "### `preview` of stack `shop/dev`: refused",
		"**Refusal**", "``````text\nGuardRefusedError: no\n```\n\\x1b\n``````",
		"**Readers at risk**", "- `site` of stack `web/dev` uses `q-1`: deleted",
		"**Binds**", "- `jobs` gets `` a`b\\n# @all <img> ``, which exists, in place of a new object.",
		"**Drift**", "- `mail` has been changed from outside, in `value`. The update undoes that.\n",
	}, "\n\n"), job.Markdown())

	body, err := job.JSON()
	require.NoError(t, err)
	require.JSONEq(t, `{"version": 1, "commands": [{
		"command": "preview", "started": "0001-01-01T00:00:00Z", "result": "refused", "exitCode": 42, "stack": "shop/dev",
		"refusal": {"name": "GuardRefusedError", "cause": "no\n`+"```"+`\n\u001b"},
		"binds": [{"urn": "jobs", "id": "a`+"`"+`b\n# @all <img>"}],
		"drift": [{"urn": "mail", "finding": "changed", "properties": ["value"], "action": "undo"}],
		"readersAtRisk": [{"stack": "web/dev", "resource": "site", "uses": "q-1", "change": "deleted"}],
		"notes": [], "warnings": []
	}]}`, string(body))
}
