//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/plunge-iac/plunge/e2e/mems3"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// side is one way to run Pulumi.
type side struct {
	name   string
	plunge bool
	env    []string
}

var (
	plunge    = side{name: "plunge", plunge: true}
	floor     = side{name: "floor", env: []string{"PULUMI_SKIP_CHECKPOINTS=true"}}
	stockSide = side{name: "DIY"}
	// bare keeps its state as the floor does, but its measured commands are those of [machine.runBare].
	bare = side{name: "CLI alone", env: floor.env}
)

// tools are the programs that every side uses.
type tools struct {
	// built holds the provider and the machines.
	built, plunge, pulumi, yaml string
	// profiles, if set, is the folder for plunge's CPU profiles.
	profiles string
}

// machine is a home, a project and a store of one side's own.
type machine struct {
	tools
	side
	root string
	env  []string
	// bucket is nil for a store in files.
	bucket  *mems3.Bucket
	servers []*httptest.Server
	// moto is nil unless the machine has the real AWS provider.
	moto *exec.Cmd
	// weighsJob has each command's processes weighed together.
	weighsJob bool
}

func newMachine(t tools, s side, onS3 bool) (*machine, error) {
	root, err := os.MkdirTemp(t.built, "machine-")
	if err != nil {
		return nil, err
	}
	m := &machine{tools: t, side: s, root: root}
	for _, dir := range []string{"project", "store", "cloud"} {
		err = errors.Join(err, os.Mkdir(m.path(dir), 0o700))
	}
	err = errors.Join(err,
		m.install("language-yaml-v1.0.0", filepath.Join(t.yaml, "pulumi-language-yaml"), "pulumi-language-yaml"),
		m.install("resource-aws-v1.0.0", filepath.Join(t.built, "provider"), "pulumi-resource-aws"))
	m.servers = []*httptest.Server{httptest.NewServer(&simcloud.Index{Cloud: simcloud.Cloud(m.path("cloud"))})}
	store := "file://" + m.path("store")
	if onS3 {
		m.bucket = &mems3.Bucket{}
		m.servers = append(m.servers, httptest.NewServer(m.bucket))
		store = mems3.URL(m.servers[1].URL)
	}
	backend := "PULUMI_BACKEND_URL=" + store
	if s.plunge {
		backend = "PLUNGE_BACKEND_URL=plunge+" + store
	}
	m.env = append([]string{
		backend, "PATH=" + t.pulumi + ":/usr/bin:/bin", "HOME=" + root, "PULUMI_HOME=" + m.path(".pulumi"), "USER=bench",
		"PULUMI_CONFIG_PASSPHRASE=correct horse", "PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true", "PULUMI_DISABLE_REGISTRY_RESOLVE=true",
		simcloud.DirVariable + "=" + m.path("cloud"), simcloud.InstantVariable + "=1", simcloud.AutonameVariable + "=1",
		"AWS_ENDPOINT_URL=" + m.servers[0].URL, "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "CHECKPOINT_DISABLE=1",
	}, s.env...)
	return m, err
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

// close leaves the files, since removing them would slow the next machine's disk.
func (m *machine) close() {
	for _, server := range m.servers {
		server.Close()
	}
	if m.moto != nil {
		_ = m.moto.Process.Kill()
		_ = m.moto.Wait()
	}
}

// sample is what one command took.
type sample struct {
	Wall time.Duration
	// AllCPU is that of the command and all that it started. CPU and Memory are of plunge's own process.
	AllCPU, CPU time.Duration
	Memory      int64
	// JobMemory is the most that the command and all that it started held at one time. Few scenarios measure it.
	JobMemory int64
	// Lines counts what the command printed.
	Lines int64
	// Written counts the bytes that went into the bucket, or else to the disk.
	Written int64
	// State is the size of the stack's records afterwards.
	State int64
	// The rest are counted on S3 only.
	Reads, Lists, Writes, Deletes int64
	RoundTrips                    int64
}

// run runs a Pulumi command. profile names plunge's CPU profile, if one is wanted.
func (m *machine) run(profile string, env []string, args ...string) (sample, error) {
	program := filepath.Join(m.pulumi, "pulumi")
	if m.side.plunge {
		program = m.tools.plunge
	}
	var output bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = m.path("project"), slices.Concat(m.env, env), &output, &output
	if m.profiles != "" && profile != "" {
		cmd.Env = append(cmd.Environ(), "PLUNGE_CPU_PROFILE="+filepath.Join(m.profiles, profile+".pprof"))
	}
	// No side pays for what another has left unwritten.
	syscall.Sync()
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return sample{}, err
	}
	var s sample
	s.watch(cmd.Process.Pid, m.weighsJob)
	err := cmd.Wait()
	s.Wall = time.Since(began)
	if err != nil {
		return s, fmt.Errorf("%s: %w\n%s", cmd, err, output.Bytes()[max(0, output.Len()-4000):])
	}
	const blockSize = 512
	s.Lines = int64(bytes.Count(output.Bytes(), []byte("\n")))
	s.AllCPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	s.Written = cmd.ProcessState.SysUsage().(*syscall.Rusage).Oublock * blockSize
	if m.bucket != nil {
		s.count(m.bucket.Take())
	}
	return s, nil
}

func (s *sample) count(requests []mems3.Request) {
	counts := map[mems3.Kind]*int64{mems3.Read: &s.Reads, mems3.List: &s.Lists, mems3.Write: &s.Writes, mems3.Delete: &s.Deletes}
	s.Written, s.RoundTrips = 0, int64(mems3.RoundTrips(mems3.WithoutUpkeep(requests)))
	for _, request := range requests {
		*counts[request.Kind]++
		s.Written += int64(request.Written)
	}
}
