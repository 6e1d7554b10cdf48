package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// Two network namespaces, joined by one cable, stand for two machines. The daemon also has mounts of its own:
// its files are where the job sees an empty folder, and it sees the job's as one.
func TestSidecarOnAnotherMachine(t *testing.T) {
	t.Parallel()
	rig.NeedRoot(t)
	ip := rig.Program(t, "ip")
	jobNet, daemonNet := fmt.Sprint("plunge-job-", os.Getpid()), fmt.Sprint("plunge-daemon-", os.Getpid())
	configure := func(line string) {
		output, err := exec.Command(ip, strings.Fields(line)...).CombinedOutput()
		require.NoError(t, err, "ip %s: %s", line, output)
	}
	for _, name := range []string{jobNet, daemonNet} {
		configure("netns add " + name)
		t.Cleanup(func() { configure("netns delete " + name) })
	}
	configure("-n " + jobNet + " link add cable type veth peer name cable netns " + daemonNet)
	for name, address := range map[string]string{jobNet: "192.0.2.2", daemonNet: "192.0.2.1"} {
		configure("-n " + name + " address add " + address + "/24 dev cable")
		configure("-n " + name + " link set cable up")
		configure("-n " + name + " link set lo up")
	}

	// The cloud's index and the proxy are on the test's own loopback, which the job's namespace cannot reach.
	w := bareWorld(t).with("PLUNGE_LISTERS=false", "HTTPS_PROXY")
	w.install("aws", "1.0.0")
	private := t.TempDir()
	certificate, key := selfSigned(t, "192.0.2.1")
	serve := func(flags string) plunged {
		machine := w.elsewhereWith("PATH=/usr/bin:/bin", "JOB="+w.root, "OWN="+private, "CERT="+certificate, "KEY="+key, "PLUNGE_TOKEN="+plungedToken)
		return listening(machine.spawn(ip, "netns", "exec", daemonNet, "/bin/sh", "-ec", `mount -t tmpfs none "$JOB"; mount -t tmpfs none "$OWN"; cd "$OWN"
			test ! -e "$JOB/project"; echo "$CERT" >tls.crt; echo "$KEY" >tls.key; mkdir store
			exec `+binary("plunged")+" --backend plunge+file://store "+flags))
	}
	start := func(job *world, args ...string) *process {
		return job.spawn(ip, append([]string{"netns", "exec", jobNet, binary("plunge")}, args...)...)
	}

	// Plain text takes the word of both sides.
	plain := w.through(serve("--listen 192.0.2.1:7421 --private-network"))
	start(plain, "stack", "ls").wait().exits(1).says("does not speak TLS", "PLUNGE_PRIVATE_NETWORK=true")
	start(plain, "stack", "ls", "--private-network").wait().exits(0)

	d := serve("--listen 192.0.2.1:7420 --tls-cert tls.crt --tls-key tls.key")
	start(w.through(d), "stack", "ls").wait().exits(1).says("not trusted", "PLUNGE_TLS_CA")
	job := w.through(d).with("PLUNGE_TLS_CA=" + w.write("ca.crt", certificate))
	job.program(obj{"a": res(queue, obj{"value": obj{"fn::secret": "hunter2"}})})
	start(job, "run", "--", "/bin/sh", "-ec", "pulumi stack init dev; pulumi up --yes").wait().exits(0)
	expected := markersOf("shop/dev", queue+"::a")
	expected["plunge-store"] = parse[obj](t, start(job, "status", "--json").wait().exits(0).stdout)["storeId"].(string)
	require.Equal(t, expected, w.objects()["a-1"].Tags)
	require.Empty(t, files(t, private))
	require.Empty(t, files(t, w.store))

	// The cable is pulled in the middle of a step. No packet tells either side, and both give up.
	job.program(obj{"a": res(queue, obj{"value": "new"})})
	w.faults(hold("Update", "a"))
	calls := w.watch()
	run := start(job, "up", "--yes")
	w.awaitCall(calls, "Update a")
	configure("-n " + jobNet + " link set cable down")
	w.faults()
	run.wait().fails().says("was lost")
	require.Contains(t, d.changes(), "shop/dev update a unknown")
	configure("-n " + jobNet + " link set cable up")
	require.NotContains(t, start(job, "destroy", "--yes").wait().exits(0).all(), "plunge: waiting")
	require.Empty(t, w.ids())
}
