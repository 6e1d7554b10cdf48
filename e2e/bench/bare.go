//go:build linux

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// This file measures the CLI alone. plunge needs the engine's journal, which the CLI sends only in Pulumi Cloud's protocol, and
// that protocol costs the CLI time of its own. So the bare side runs stock Pulumi, with no plunge between it and its providers,
// against a backend that serves the state from memory and throws away all that it is sent.

// bareBackend has its two large replies ready, by project.
type bareBackend struct {
	begun, outputs map[string][]byte
}

// pacing is how long a reply that the engine does not wait for is held back, as plunge does, so that the CLI sends larger batches.
const pacing = 15 * time.Millisecond

// runBare runs a command against a bare backend that has the state of the machine's own.
func (m *machine) runBare(args ...string) (sample, error) {
	b := &bareBackend{begun: map[string][]byte{}, outputs: map[string][]byte{}}
	if err := b.load(m, "shop", "."); err != nil {
		return sample{}, err
	}
	if slices.Contains(args, readerFolder) {
		if err := b.load(m, "reader", readerFolder); err != nil {
			return sample{}, err
		}
	}
	server := httptest.NewServer(b.routes())
	defer server.Close()
	if m.bucket != nil {
		m.bucket.Take()
	}
	return m.run("", []string{
		"PULUMI_BACKEND_URL=" + server.URL, "PULUMI_ACCESS_TOKEN=none", "PULUMI_STACK=dev", "PULUMI_DEFAULT_ORGANIZATION=organization",
		"PULUMI_SKIP_CHECKPOINTS=true", "PULUMI_JOURNALING_BATCH_PERIOD=1", "PULUMI_CREDENTIAL_STORE=plaintext",
	}, args...)
}

// load prepares the replies about the stack of the project in a folder.
func (b *bareBackend) load(m *machine, project, folder string) error {
	file := m.path("exported.json")
	if _, err := m.run("", nil, "stack", "export", "--cwd", folder, "--file", file); err != nil {
		return err
	}
	exported, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var untyped apitype.UntypedDeployment
	var state apitype.DeploymentV3
	if err := json.Unmarshal(exported, &untyped); err != nil {
		return err
	}
	if err := json.Unmarshal(untyped.Deployment, &state); err != nil {
		return err
	}
	var outputs apitype.StackOutputsResponse
	for _, root := range state.Resources {
		if root.Type == resource.RootStackType {
			outputs.Outputs = root.Outputs
		}
	}
	if b.outputs[project], err = json.Marshal(outputs); err != nil {
		return err
	}
	b.begun[project], err = json.Marshal(apitype.BeginUpdateResponse{
		StartUpdateResponse:   apitype.StartUpdateResponse{Version: 1, Token: "none", JournalVersion: apitype.LatestJournalVersion},
		UpdateProgramResponse: apitype.UpdateProgramResponse{UpdateID: "bare"},
		Stack:                 bareStack(project), Deployment: &untyped,
	})
	return err
}

func bareStack(project string) apitype.Stack {
	return apitype.Stack{OrgName: "organization", ProjectName: project, StackName: tokens.QName("dev")}
}

func (b *bareBackend) routes() http.Handler {
	const stack = "/api/stacks/organization/{project}/dev"
	mux := http.NewServeMux()
	reply := func(pattern string, body func(project string) []byte) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = w.Write(body(r.PathValue("project")))
		})
	}
	encoded := func(value any) []byte {
		body, _ := json.Marshal(value) // These are Pulumi's own types.
		return body
	}
	reply("GET /api/user", func(string) []byte { return []byte(`{"githubLogin": "bench"}`) })
	reply("GET /api/capabilities", func(string) []byte {
		return encoded(apitype.CapabilitiesResponse{Capabilities: []apitype.APICapabilityConfig{
			{Capability: apitype.BeginUpdate, Version: 1}, {Capability: apitype.StackOutputs, Version: 1},
		}})
	})
	reply("GET "+stack, func(project string) []byte { return encoded(bareStack(project)) })
	reply("GET "+stack+"/outputs", func(project string) []byte { return b.outputs[project] })
	reply("POST "+stack+"/begin-update", func(project string) []byte { return b.begun[project] })
	reply(stack+"/update/bare/", func(string) []byte { return []byte("{}") })
	mux.HandleFunc(stack+"/update/bare/journalentries", takeJournal)
	return mux
}

// takeJournal reads no more of a batch than it takes to pace the reply.
func takeJournal(_ http.ResponseWriter, r *http.Request) {
	defer func() { _, _ = io.Copy(io.Discard, r.Body) }()
	// Only a very large output makes a batch larger than this, and to read that would take the machine's time from the CLI.
	const largest = 1 << 20
	inflated, err := gzip.NewReader(r.Body)
	if err != nil {
		return
	}
	var batch struct {
		Entries []struct {
			Kind      apitype.JournalEntryKind `json:"kind"`
			RemoveOld *int64                   `json:"removeOld"`
			Operation *struct{}                `json:"operation"`
			State     *struct{}                `json:"state"`
		} `json:"entries"`
	}
	if jsonv2.UnmarshalRead(io.LimitReader(inflated, largest), &batch) != nil {
		return
	}
	for _, entry := range batch.Entries {
		beginsNothing := entry.Kind == apitype.JournalEntryKindBegin && entry.Operation == nil
		keepsResource := entry.Kind == apitype.JournalEntryKindSuccess && entry.RemoveOld != nil && entry.State != nil
		if !beginsNothing && !keepsResource {
			return
		}
	}
	time.Sleep(pacing)
}
