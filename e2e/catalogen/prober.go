package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/markers"
)

// prober has a real provider read made-up IDs from the stand-in cloud.
type prober struct {
	family  bridgedFamily
	folders map[string]string
	// kept is the folder for -answers, or "".
	kept, scratch string
	cloud         *standInCloud
	// running is nil until the provider is needed, and after it has crashed.
	running *bridge
}

type question struct {
	about *terraformType
	id    string
}

// answer is what a provider has done with an ID.
type answer struct {
	// Request is its first request that has one of the type's samples in it. It is the zero value if there was none.
	Request request
	// Error is what it said when the cloud answered with an error.
	Error string
	// Crashes is set if it ended then. CrashesIfAbsent is set if it ended when the cloud said that there is no such object.
	Crashes, CrashesIfAbsent bool
}

const (
	// readLimit ends a read that retries. Its first request has been made long before.
	readLimit = 30 * time.Second
	// maxParts is more than any ID has.
	maxParts = 16
)

func newProber(family bridgedFamily, folders map[string]string, kept string) (*prober, error) {
	scratch, err := os.MkdirTemp("", "catalogen")
	if err != nil {
		return nil, err
	}
	cloud, err := startCloud()
	return &prober{family: family, folders: folders, kept: kept, scratch: scratch, cloud: cloud}, err
}

func (p *prober) close() {
	p.stop()
	p.cloud.close()
	_ = os.RemoveAll(p.scratch)
}

func (p *prober) stop() {
	if p.running != nil {
		p.running.stop()
		p.running = nil
	}
}

func (p *prober) start() (err error) {
	if p.running == nil {
		p.running, err = startBridge(p.family, p.folders, p.scratch, p.cloud)
	}
	return err
}

// recall reads what an earlier run has kept for -answers, and reports whether there was any.
func (p *prober) recall(what string, into any) bool {
	return p.kept != "" && readJSON(filepath.Join(p.kept, p.family.terraform+"-"+what+".json"), into) == nil
}

func (p *prober) keep(what string, value any) error {
	if p.kept == "" {
		return nil
	}
	body, err := json.Marshal(value)
	return errors.Join(err, os.MkdirAll(p.kept, 0o700), os.WriteFile(filepath.Join(p.kept, p.family.terraform+"-"+what+".json"), body, 0o600))
}

// mapping returns the provider's description of its types.
func (p *prober) mapping() (data json.RawMessage, _ error) {
	if p.recall("mapping", &data) {
		return data, nil
	}
	if err := p.start(); err != nil {
		return nil, err
	}
	mapping, err := p.running.GetMapping(context.Background(), &rpc.GetMappingRequest{Key: markers.MappingKey})
	if err != nil {
		return nil, err
	}
	return mapping.Data, p.keep("mapping", json.RawMessage(mapping.Data))
}

// askAll returns the answer to each question, by its type. Each ID is read twice: once the cloud fails, and once it lacks the object.
func (p *prober) askAll(questions []question) (map[string]answer, error) {
	known := map[string]answer{}
	p.recall("answers", &known)
	key := func(q question) string { return q.about.name + " " + q.id }
	open := slices.DeleteFunc(slices.Clone(questions), func(q question) bool { _, ok := known[key(q)]; return ok })
	p.cloud.saysAbsent.Store(false)
	failures, crashes, err := readAll(p, open)
	if err != nil {
		return nil, err
	}
	for _, q := range open {
		var samples []string
		for part := range maxParts {
			samples = append(samples, q.about.sample(part))
		}
		known[key(q)] = answer{Request: p.cloud.firstWith(samples...), Error: failures[q], Crashes: crashes[q]}
	}
	p.cloud.saysAbsent.Store(true)
	_, crashes, err = readAll(p, slices.DeleteFunc(open, func(q question) bool { return crashes[q] }))
	answers := map[string]answer{}
	for _, q := range questions {
		a := known[key(q)]
		a.CrashesIfAbsent = a.CrashesIfAbsent || crashes[q]
		known[key(q)], answers[q.about.name] = a, a
	}
	if err != nil {
		return nil, err
	}
	return answers, p.keep("answers", known)
}

func (p *prober) read(q question) (failure string, crashed bool) {
	ctx, cancel := context.WithTimeout(context.Background(), readLimit)
	defer cancel()
	_, err := p.running.Read(ctx, &rpc.ReadRequest{Id: q.id, Urn: fmt.Sprintf("urn:pulumi:dev::catalog::%s::sample", q.about.token), Type: q.about.token, Name: "sample"})
	return status.Convert(err).Message(), provider.HasEnded(err)
}
