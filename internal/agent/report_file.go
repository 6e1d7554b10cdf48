package agent

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/settings"
)

// ReportFile writes one command's part of the file that --report names.
//
// A job may run several commands, also at once, and Markdown cannot be read back. So they keep their parts together beside the
// job's history folder, and each writes the whole file again from there, under a lock.
type ReportFile struct {
	report settings.Report
	// id tells this command's part from the others'.
	id string
}

// NewReportFile returns the writer for one command.
func NewReportFile(to settings.Report) ReportFile { return ReportFile{report: to, id: rand.Text()} }

// Write puts command in the report, in place of what it was given before. history is the job's history folder, or "" if the
// command is the whole job.
func (f ReportFile) Write(history string, command report.JobCommand) error {
	if history == "" {
		return f.render([]report.JobCommand{command})
	}
	// The folder itself is not created, since `plunge run` takes that as the sign that its script has run a `pulumi`. The name
	// depends on the report's, since a script may ask for other reports than its own.
	partsFile := fmt.Sprintf("%s-report-%.8x", history, sha256.Sum256([]byte(f.report.Path)))
	lock := flock.New(partsFile + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	parts := map[string]report.JobCommand{}
	body, err := os.ReadFile(partsFile)
	if err == nil {
		err = json.Unmarshal(body, &parts)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parts[f.id] = command
	if err := writeJSON(partsFile, parts); err != nil {
		return err
	}
	return f.render(slices.SortedFunc(maps.Values(parts), func(a, b report.JobCommand) int { return a.Started.Compare(b.Started) }))
}

func (f ReportFile) render(commands []report.JobCommand) error {
	job := report.Job{Commands: commands}
	body, err := job.JSON()
	if err != nil {
		return err
	}
	if f.report.IsMarkdown {
		body = []byte(job.Markdown())
	}
	return atomic.WriteFile(f.report.Path, bytes.NewReader(body))
}

// IsReported reports whether the command has a place in the report even if plunge does not refuse it. The others are left out,
// since the Automation API runs many for each update, and a `stack output` must not write over the report of an `up`.
func (v Invocation) IsReported() bool {
	return !v.NeedsNoBackend() && (v.Deploys() || v.isAny("destroy", "refresh"))
}
