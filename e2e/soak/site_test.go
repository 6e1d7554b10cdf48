package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// This file lays out the machines.

const (
	project, stack = "shop", "prod"
	// storeTimeout is how long plunge tries a store that does not answer. Its default of a minute would leave less time for faults.
	storeTimeout = 12 * time.Second
)

// site is everything that shares one store: a cloud, four pipelines and a plunged.
type site struct {
	t     *testing.T
	name  string
	began time.Time
	cloud simcloud.Cloud
	calls simcloud.Follower
	// logs is the folder that has each process's output. It is kept if the test fails.
	logs string

	pipelines []*pipeline
	daemon    *daemon
	// inspector is a machine that no fault reaches. It creates the stack, and checks it.
	inspector *pipeline

	tally tally
	// started counts the processes, and cpu adds up their time on a processor, in nanoseconds.
	started, cpu atomic.Int64
}

// newSite gives two of the pipelines the store's credentials, and sends the other two through the plunged. One loses
// its PLUNGE_HOME after each job, and with it any saved results, as a hosted runner does.
func newSite(t *testing.T, name string, store rig.Store) *site {
	rig.NeedLinux(t)
	binaries.Build(t)
	s := &site{t: t, name: name, began: time.Now(), cloud: simcloud.Cloud(t.TempDir())}
	s.calls.Cloud = s.cloud
	var err error
	s.logs, err = os.MkdirTemp(*logs, "soak-"+name+"-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() || *logs != "" {
			t.Logf("the output of every process is in %s", s.logs)
		} else {
			_ = os.RemoveAll(s.logs)
		}
	})

	s.inspector = s.newPipeline("inspector")
	useStore(s.inspector.box.Env, store.Via(store.Server, "soak"))
	s.daemon = newDaemon(s, store)
	for i, service := range services {
		p := s.newPipeline(service)
		p.losesHome = i == 1
		if p.usesDaemon = i >= len(services)/2; p.usesDaemon {
			p.route = s.daemon.route
			p.box.Env["PULUMI_PROVIDER_PROXY"], p.box.Env["PLUNGE_TOKEN"] = s.daemon.address, daemonToken
		} else {
			p.route = rig.NewProxy(t, store.Server)
			useStore(p.box.Env, store.Via(p.route.URL, "soak"))
		}
		s.pipelines = append(s.pipelines, p)
	}
	return s
}

func (s *site) newPipeline(service string) *pipeline {
	box := sandbox.New(s.t)
	sandbox.UseSimulatedCloud(s.t, box.Env, s.cloud)
	sandbox.InstallProvider(s.t, binaries.Path("provider"), box.Home, "aws", "1.0.0")
	box.Env["PATH"] = rig.Part(s.t, "pulumi") + ":" + box.Env["PATH"]
	box.Env["PULUMI_STACK"], box.Env["USER"], box.Env[simcloud.AutonameVariable] = stack, service, "1"
	// The simulated index never lags, so a minute's wait for it would find no more.
	box.Env["PLUNGE_INDEX_WAIT"] = "1s"
	box.Env["PLUNGE_LOG"] = "debug"
	return &pipeline{site: s, service: service, box: box}
}

func useStore(env map[string]string, access rig.Access) {
	env["PLUNGE_BACKEND_URL"], env["PLUNGE_STORE_TIMEOUT"] = access.URL, storeTimeout.String()
	for _, setting := range access.Env {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
}

// create makes the stack, deploys its first release, and gives each pipeline the stack's configuration file.
func (s *site) create(r release) {
	s.inspector.checkOut(r.program(""))
	s.inspector.mustRun("stack", "init", stack)
	s.inspector.mustRun(up.args...)
	const file = "Pulumi." + stack + ".yaml"
	configuration, err := os.ReadFile(filepath.Join(s.inspector.box.Project, file))
	require.NoError(s.t, err)
	for _, p := range s.pipelines {
		sandbox.Write(s.t, p.box.Project, file, string(configuration))
	}
}

// say prints a line of progress at once, which t.Log does only under -v.
func (s *site) say(format string, args ...any) {
	elapsed := int(time.Since(s.began).Seconds())
	fmt.Printf("%-9s %2d:%02d  %s\n", s.name, elapsed/60, elapsed%60, fmt.Sprintf(format, args...))
}

const daemonToken = "a-token-for-the-soak"

// daemon is a plunged that comes back at the same address after it is killed.
type daemon struct {
	site    *site
	address string
	env     map[string]string
	// route is its way to the store.
	route   *rig.Proxy
	process *process
}

func newDaemon(s *site, store rig.Store) *daemon {
	d := &daemon{site: s, address: "127.0.0.1:" + rig.Port(s.t), env: sandbox.New(s.t).Env, route: rig.NewProxy(s.t, store.Server)}
	d.env["PLUNGE_LISTEN"], d.env["PLUNGE_TOKEN"], d.env["PLUNGE_LOG"] = d.address, daemonToken, "debug"
	useStore(d.env, store.Via(d.route.URL, "soak"))
	d.start()
	s.t.Cleanup(d.kill)
	return d
}

// start returns once the daemon listens.
func (d *daemon) start() {
	d.process = d.site.start("plunged", "/", d.env, binaries.Path("plunged"))
	require.Eventually(d.site.t, func() bool { return strings.Contains(d.process.output(), `"listening"`) }, patience, 50*time.Millisecond,
		"plunged does not start; see %s", d.process.log)
}

func (d *daemon) kill() {
	d.process.killAll()
	d.process.wait()
}

// trace adds a line to the timeline, a file among the logs that has every job and every fault.
func (s *site) trace(format string, args ...any) {
	timeline, err := os.OpenFile(filepath.Join(s.logs, "timeline.txt"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(s.t, err)
	defer timeline.Close()
	_, _ = fmt.Fprintln(timeline, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}
