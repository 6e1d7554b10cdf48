package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// wired runs a script in a shell that has run shellenv with those flags.
func (w *world) wired(flags, script string) result {
	return w.spawn("/bin/sh", "-ec", `eval "$(plunge shellenv `+flags+`)"; `+script).wait()
}

func TestShellenv(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.install("aws", "1.0.0")
	w.program(obj{"a": res(queue)})
	stock := filepath.Join(rig.Part(t, "pulumi"), "pulumi")
	odd := w.mkdir(`it's "$(touch ran)" here`)
	job := w.with("PLUNGE_BACKEND_URL", "PLUNGE_HOME="+odd)
	job.wired("--backend plunge+file://../store", `eval "$(plunge shellenv)"; pulumi version; pulumi login; pulumi stack init dev
		cd /; pulumi -C `+w.dir+` up --yes`).exits(0).says("v3.277.0")
	require.Equal(t, w.ownMarkers("shop/dev", queue+"::a"), w.objects()["a-1"].Tags)
	require.NotNil(t, w.record(w.urn(queue, "a")))
	require.NoFileExists(t, filepath.Join(w.dir, "ran"))

	// Left to itself, stock Pulumi would find a backend here by each of three ways.
	theirs := "file://" + w.mkdir("theirs")
	w.program(obj{"b": res(queue)}, obj{"backend": obj{"url": theirs}})
	job = job.with("PULUMI_BACKEND_URL=" + theirs)
	job.spawn("/bin/sh", "-ec", "pulumi login "+theirs+"; pulumi stack init dev").wait().exits(0)
	calls := w.watch()
	job.wired("", stock+" up --yes --stack dev").fails().says("this-pulumi-is-not-under-plunge")
	job.wired("", stock+" login "+theirs+" || true; "+stock+" up --yes --stack dev").fails().says("this-pulumi-is-not-under-plunge")
	job.wired("", "pulumi up --yes --stack dev").refused("BackendMismatchError").says(theirs)
	// Nor does a shellenv that fails leave the job to stock Pulumi.
	require.NotContains(t, job.wired("--backend s3://typo", "echo went on").exits(1).says("not a plunge store").all(), "went on")
	job.spawn("/bin/sh", "-c", `eval "$(plunge shellenv --backend s3://typo)"; pulumi up --yes --stack dev`).wait().fails().says("this-pulumi-is-not-under-plunge")
	require.Empty(t, calls(append([]string{"Check"}, mutations...)...))

	// A script that names another backend for one command means it.
	w.wired("", "PULUMI_BACKEND_URL=file://"+w.mkdir("third")+" pulumi stack ls --json").exits(0).says("runs without plunge", "[]")
}

// nextStep applies what a step has left in GitHub's two files, as the runner does.
func (w *world) nextStep(envFile, pathFile string) *world {
	next := w.with("PATH=" + strings.TrimSuffix(w.read(pathFile), "\n") + ":" + w.env["PATH"])
	for rest := w.read(envFile); rest != ""; {
		head, body, _ := strings.Cut(rest, "\n")
		name, end, isBlock := strings.Cut(head, "<<")
		require.True(w.t, isBlock, head)
		next.env[name], rest, _ = strings.Cut(body, "\n"+end+"\n")
	}
	return next
}

// pulumi/actions runs `pulumi version` and `pulumi login`, and then the Automation API, which reads each update back.
func TestShellenvForGitHub(t *testing.T) {
	t.Parallel()
	w := inlineWorld(t).with("PLUNGE_BACKEND_URL")
	w.plunge("shellenv", "--github").exits(1).says("GITHUB_ENV is not set")
	d := w.plunged()
	wire := func(name string, settings ...string) *world {
		step := w.with("GITHUB_ENV="+w.write(name+".env", ""), "GITHUB_PATH="+w.write(name+".path", "")).with(settings...)
		require.Empty(t, step.ok("shellenv", "--github").all())
		require.NotContains(t, w.read(name+".env"), plungedToken)
		return w.nextStep(name+".env", name+".path")
	}
	sh := func(job *world, script string) result { return job.spawn("/bin/sh", "-ec", script).wait() }

	w.write("token", plungedToken+"\n")
	job := wire("first", "PULUMI_PROVIDER_PROXY="+d.address, "PLUNGE_TOKEN_FILE=token", "PLUNGE_TOKEN="+plungedToken)
	sh(job, "cd /; pulumi version; pulumi login; inline up").exits(0).says("update succeeded map[create:3]")
	require.Contains(t, d.changes(), "shop/dev create jobs succeeded")

	// Another job does not see that update, and with no daemon it reads back its own.
	history := "pulumi stack history --stack organization/shop/dev"
	sh(job, history).exits(0).says("succeeded")
	sh(wire("second", "PULUMI_PROVIDER_PROXY="+d.address, "PLUNGE_TOKEN_FILE=token"), history).refused("UnsupportedOnRecordsError")
	sh(wire("alone", "PLUNGE_BACKEND_URL=plunge+file://"+w.store), "inline up").exits(0).says("same:3")

	// The action has installed a Pulumi of its own.
	calls := w.watch()
	sh(job.with("PATH="+rig.Part(t, "pulumi")+":"+job.env["PATH"]), "inline destroy").fails().says("this-pulumi-is-not-under-plunge")
	require.Empty(t, calls(mutations...))

	const text = "x\nEOF\nINJECTED<<EOF\ny"
	injected := wire("injected", "PULUMI_PROVIDER_PROXY="+text)
	require.Equal(t, text, injected.env["PULUMI_PROVIDER_PROXY"])
	require.NotContains(t, injected.env, "INJECTED")
}
