package twin

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// This file records what the stock CLI does under plunge, from the CLI's own logs.

// recording is one preview or one update.
type recording struct {
	began               time.Time
	isPreview, isFailed bool
	base                *records.Snapshot
	entries             []*journal.Entry
	events              []apitype.EngineEvent
	// calls has each gRPC call twice, in order: as it began and as it ended.
	calls []recordedCall
}

// recordedCall is a line of the log that PULUMI_DEBUG_GRPC asks for.
type recordedCall struct {
	Method, Progress  string
	Request, Response json.RawMessage
	Errors            []string
	Timestamp         time.Time
}

func (c recordedCall) hasEnded() bool { return c.Progress == "response_completed" }

var (
	loggedRequest  = regexp.MustCompile(`(?s)^Pulumi API call details \((\S+)\): headers=.*?; body=(.*)`)
	loggedResponse = regexp.MustCompile(`(?s)^Pulumi API call response body \(\S+/begin-update\): (.*)`)
)

// record runs a command, and returns its preview and, if that has succeeded, its update.
func (s *side) record(args ...string) (runs []*recording) {
	t, grpcLog := s.t, filepath.Join(s.t.TempDir(), "grpc.json")
	s.env["PULUMI_DEBUG_GRPC"] = grpcLog
	var run *recording
	for text := range strings.Lines(s.start(slices.Concat(args, []string{"--yes", "-v=11", "--logtostderr"})...)().stderr) {
		var line struct {
			Time time.Time
			Msg  string
		}
		if json.Unmarshal([]byte(text), &line) != nil {
			continue
		}
		if match := loggedResponse.FindStringSubmatch(line.Msg); match != nil {
			var err error
			run.base, err = records.ParseDeployment(parse[struct{ Deployment apitype.UntypedDeployment }](t, match[1]).Deployment)
			require.NoError(t, err)
		}
		match := loggedRequest.FindStringSubmatch(line.Msg)
		if match == nil {
			continue
		}
		switch body := match[2]; path.Base(match[1]) {
		case "begin-update":
			run = &recording{began: line.Time, isPreview: len(runs) == 0}
			runs = append(runs, run)
		case "journalentries":
			run.entries = append(run.entries, parse[struct{ Entries []*journal.Entry }](t, body).Entries...)
		case "batch":
			run.events = append(run.events, parse[apitype.EngineEventBatch](t, body).Events...)
		case "complete":
			run.isFailed = parse[apitype.CompleteUpdateRequest](t, body).Status != apitype.UpdateStatusSucceeded
		}
	}
	require.NotEmpty(t, runs, "the CLI's log shows no run of %q", args)
	body, err := os.ReadFile(grpcLog)
	require.NoError(t, err)
	run = runs[0]
	for text := range strings.Lines(string(body)) {
		call := parse[recordedCall](t, text)
		if last := runs[len(runs)-1]; call.Timestamp.After(last.began) {
			run = last
		}
		call.Method = path.Base(call.Method)
		run.calls = append(run.calls, call)
	}
	return runs
}
