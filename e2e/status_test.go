package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// onScreen runs plunge in a terminal that many columns wide, and returns what it wrote there.
func (w *world) onScreen(columns uint16, args ...string) result {
	w.t.Helper()
	cmd := w.with("TERM=xterm").command(binary("plunge"), args...)
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: columns})
	require.NoError(w.t, err)
	defer tty.Close()
	// One of Pulumi's libraries asks for the terminal's colour and cursor as it loads, and waits for the answer.
	const question = "\x1b]11;?\x1b\\\x1b[6n"
	var screen string
	for chunk := make([]byte, 4096); err == nil; {
		var n int
		n, err = tty.Read(chunk)
		if screen += string(chunk[:n]); strings.Contains(screen, question) {
			screen = strings.Replace(screen, question, "", 1)
			_, _ = tty.WriteString("\x1b[1;1R")
		}
	}
	_ = cmd.Wait()
	return result{t: w.t, stdout: strings.ReplaceAll(screen, "\r\n", "\n"), code: cmd.ProcessState.ExitCode()}
}

// fits allows only a command to be wider.
func (r result) fits(columns int) result {
	r.t.Helper()
	for line := range strings.Lines(ansi.Strip(r.stdout)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "plunge ") {
			require.LessOrEqual(r.t, ansi.StringWidth(line), columns, "%s", r.stdout)
		}
	}
	return r
}

func (r result) matches(patterns ...string) result {
	r.t.Helper()
	for _, pattern := range patterns {
		require.Regexp(r.t, regexp.MustCompile("(?m)"+pattern), r.stdout)
	}
	return r
}

func TestStatus(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).with(simcloud.AutonameVariable + "=1")
	w.install("aws", "1.0.0")
	program := func(value string) obj {
		return obj{
			"orders": res(queue, obj{"password": secret("hunter2"), "value": value, "tags": secret(obj{"team": "a"})}),
			"注文の通知":  res(topic, obj{"name": "notices"}, obj{"parent": "${orders}"}),
			"access": res(policy, obj{"value": "${orders.arn}"}),
		}
	}
	w.program(program("one"))
	w.stock("stack", "init", "dev").exits(0)
	w.stock("up", "--yes", "--skip-preview").exits(0)
	w.stock("stack", "init", "prod").exits(0)
	// The onlooker has no passphrase, no Pulumi, no plugin and no project.
	onlooker := w.in("elsewhere", "").with("PULUMI_CONFIG_PASSPHRASE", "PATH=/nowhere", "PULUMI_HOME="+w.mkdir("empty"), "PULUMI_STACK=organization/shop/dev")
	status := func(args ...string) result {
		t.Helper()
		before, calls := files(t, w.store), len(w.log())
		r := onlooker.ok(append([]string{"status"}, args...)...)
		require.Equal(t, before, files(t, w.store))
		require.Len(t, w.log(), calls)
		require.NotContains(t, r.all(), "\x1b")
		return r
	}

	status().says("AdoptionRequiredError", "plunge stack adopt --stack organization/shop/dev", "└─ 注文の通知")
	w.with("PLUNGE_BACKEND_URL", "PULUMI_BACKEND_URL=file://"+w.store).ok("status", "--all").matches(`^organization/shop/dev +5 +\d{4}-`)
	w.ok("stack", "adopt", "--stack", "dev", "--yes")
	status().matches(`^└─ orders +aws:sqs/queue:Queue +not yet marked `).says("plunge claim --all --stack organization/shop/dev")
	w.audit(2).finds("unmarked orders", "unmarked 注文の通知")
	w.up()
	status().matches(
		`^shop-dev +pulumi:pulumi:Stack +\d{4}-\d\d-\d\d \d\d:\d\d$`,
		`^├─ access +\S+BucketPolicy +record \[1\] `, `^\[1\] the type has no tags argument$`,
		`^└─ orders +\S+ +marker +provider +\d{4}-`,
		`^   └─ 注文の通知 +\S+ +marker +program `,
		`^5 resources: 2 owned by marker, 1 owned by record\.$`)

	onlooker.onScreen(80, "status").exits(0).fits(80).says("\x1b[32mmarker\x1b[m", "NAMED BY")
	narrow := onlooker.with("NO_COLOR=1").onScreen(40, "status").exits(0).fits(40).says("注文の通知", "owner marker")
	require.NotContains(t, narrow.stdout, "\x1b")

	w.program(program("two"))
	run := w.inside(simcloud.Fault{Method: "Update", Name: "orders", Effect: simcloud.Hold}, "up")
	live := parse[report.Status](t, onlooker.ok("status", "--json").stdout)
	require.Equal(t, report.Heading{Version: 1, Store: "plunge+file://" + w.store}, live.Heading)
	require.Len(t, live.Runs, 1)
	require.True(t, live.Runs[0].Live)
	require.NotEmpty(t, live.Runs[0].By.User)
	require.EqualValues(t, w.urn(queue, "orders"), live.Runs[0].Holds[0])
	run.signalGroup(syscall.SIGKILL)
	run.wait()
	w.endOrphanedLanguageHost()
	w.faults()

	// A dead run's lease, a hold and a lost record, all at once, and through a plunged.
	hold, err := records.Hold{Reason: "restoring <db>", Runner: records.Runner{User: "ana", Host: "laptop"}, Since: time.Now()}.Encode()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(w.mkdir("store/.pulumi/records/holds/shop/dev"), "hold"), hold, 0o600))
	lease := w.leases()[0]
	require.NoError(t, os.Remove(filepath.Join(w.recordsDir(), w.key(string(w.record(w.urn(queue, "orders")).States[0].Parent)))))
	direct := onlooker
	onlooker = onlooker.through(w.plunged("PLUNGE_ALLOW_STACK=shop/dev"))
	status().says("may have died: ", "It has reserved 1 resource: orders.", "updating it", "1 pending operation",
		"On hold, by ana@laptop: restoring <db>", "plunge unhold --stack organization/shop/dev", "MissingReferenceError", "plunge state repair")
	require.NoError(t, os.Remove(lease))
	require.NotContains(t, status("--all").says("1 stack in ").stdout, "prod")
	onlooker.plunge("status", "--stack", "organization/shop/prod").refused("StackNotAllowedError")

	onlooker = direct
	status("--all").matches(`^organization/shop/dev +4 +2 +0 +1 +0 +\d{4}-`, `^organization/shop/prod +0 `, `^organization/shop/dev: On hold`)
	require.NoError(t, os.WriteFile(filepath.Join(w.recordsDir(), w.key(w.urn(queue, "orders"))), []byte("{"), 0o600))
	all := parse[report.Overview](t, onlooker.plunge("status", "--all", "--json").exits(1).stdout)
	require.Equal(t, "DamagedRecordError", all.Stacks[0].Problems[0].Name)
	require.Equal(t, report.KeptByPlunge, all.Stacks[1].KeptBy)
	onlooker.plunge("status", "--stack", "organization/shop/none").exits(1).says("there is no stack shop/none")
}
