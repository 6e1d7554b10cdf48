package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/report"
)

func (w *world) runs(args ...string) []report.LoggedRun {
	w.t.Helper()
	return parse[report.Log](w.t, w.ok(append([]string{"log", "--json"}, args...)...).stdout).Runs
}

// outline lists runs as in "2 update succeeded".
func outline(runs []report.LoggedRun) (lines []string) {
	for _, run := range runs {
		lines = append(lines, fmt.Sprint(run.Number, " ", run.Kind, " ", run.Result))
	}
	return lines
}

func (w *world) atCommit(commit string) *world {
	return w.with("PLUNGE_PROGRAM_COMMIT="+commit, "PLUNGE_PROGRAM_TIME=1700000000")
}

// changeTwice deploys a and b as run 2. Run 3 updates a and its secret, deletes b and creates c.
func (w *world) changeTwice() (first obj) {
	first = obj{"a": res(queue, obj{"value": "one", "password": secret("first-secret")}), "b": res(queue, obj{"value": "${a.arn}"})}
	w.program(first, obj{"outputs": obj{"out": "${a.value}"}})
	w.atCommit("aaaaaaa111").ok("up", "--yes", "-m", "the first")
	w.program(obj{"a": res(queue, obj{"value": "two", "password": secret("second-secret")}), "c": res(queue)}, obj{"outputs": obj{"out": "${a.value}"}})
	w.atCommit("bbbbbbb222").ok("up", "--yes", "-m", "the second \x1b[2J, with first-secret")
	return first
}

func TestTheLogShowsWhatHappened(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.changeTwice()
	before := w.stored()
	w.up()
	w.ok("preview")
	require.Equal(t, before, w.stored(), "a run that changes nothing writes nothing")

	between := moment()
	w.ok("state", "protect", "--yes", w.urn(queue, "c"))
	w.ok("hold", "--reason", "a repair")
	w.ok("unhold")
	w.ok("stack", "tag", "set", "team", "a")
	keyless := w.with("PULUMI_CONFIG_PASSPHRASE")
	runs := keyless.runs()
	require.Equal(t, []string{
		"7 stack tag succeeded", "6 unhold succeeded", "5 hold succeeded", "4 state protect succeeded", "3 update succeeded", "2 update succeeded", "1 stack init succeeded",
	}, outline(runs))
	third := runs[4]
	require.Equal(t, map[string]int{"create": 1, "update": 1, "delete": 1}, third.Counts)
	require.Equal(t, "bbbbbbb222", third.Commit)
	require.NotEmpty(t, third.By.User)
	require.True(t, third.Ended.After(third.Started))
	require.Equal(t, outline(runs[:2]), outline(w.runs("-n", "2")))
	require.Equal(t, outline(runs[:4]), outline(w.runs("--since", between)))
	require.Equal(t, outline(runs[4:6]), outline(w.runs("--resource", w.urn(queue, "b"))))
	for _, columns := range []uint16{100, 80, 40} {
		require.NotContains(t, w.onScreen(columns, "log").exits(0).fits(int(columns)).says("the first", "+1 ~1 -1").stdout, "\x1b[2J")
		w.onScreen(columns, "log", "show", "3").exits(0).fits(int(columns))
	}

	w.ok("log", "show", "3").says(`~ value: "one" => "two"`, "~ password: [secret] => [secret]\n", "(delete)", "[id=b-1]", "output out: (update)", "bbbbbbb222")
	keyless.ok("log", "show", "3").says(`~ value: "one" => "two"`, "only its key can tell")
	w.ok("log", "show", "2").says(`+ value: "one"`, "+ password: [secret]")
	require.NotContains(t, w.ok("log", "show", "4").says("+ protect: true").stdout, "password")
	w.ok("diff", "3", "2").says(`~ value: "two" => "one"`, "Resources: +1 ~1 -1")
	require.Len(t, parse[report.Difference](t, w.ok("diff", "3", "--json").stdout).Changes, 1)
	w.ok("diff", "4", "7").says("Nothing differs")

	w.plunge("log", "show", "99").refused(noEarlierState).says("has no run 99")
	w.plunge("log", "show", "x").exits(1).says("give a number")
	w.plunge("log", "--resource", "a").exits(1).says("whole URN")
	w.plunge("log", "--stack", "dve").exits(1).says("there is no stack shop/dve")
	w.with("PLUNGE_LOG_RETENTION=long").plunge("up", "--yes").exits(1).says("such as 30d")
}

func TestAKilledRunIsInTheLog(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue, obj{"value": "one"})})
	w.program(obj{"a": res(queue, obj{"value": "two"}), "b": res(queue, obj{"value": "${a.arn}"})})
	w.killInside(simcloud.Fault{Method: "Create", Name: "b", Effect: simcloud.HoldReply}, func() bool { return w.runs()[0].Result == report.Running })
	require.Equal(t, "3 update interrupted", outline(w.runs())[0])
	w.ok("log", "show", "3").says("interrupted", `~ value: "one" => "two"`)
	w.ok("restore", "2", "--yes").says(`~ value: "two" => "one"`, "stays pending")
	w.up()
	w.requireOneObjectEach(2)
}

func TestAValueThatIsMadeSecretIsNotInTheClearInTheLog(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, value := range []any{"open sesame", secret("open sesame")} {
		w.program(obj{"a": res(queue, obj{"value": value})}, obj{"outputs": obj{"out": value}})
		// Pulumi itself would print the output's old value.
		w.up("--suppress-outputs")
	}
	// The watch for secrets looks at the store and the output after each command.
	w.ok("log", "show", "2").says("+ value: [secret]")
	w.ok("log", "show", "3")
	w.ok("restore", "2", "--yes")
	require.Equal(t, "open sesame\n", w.ok("stack", "output", "out", "--show-secrets").stdout)
}

// goBackAndChangeTheKey takes a new stack through a restore, a change of its key, and its removal and return.
func goBackAndChangeTheKey(w *world) {
	t := w.t
	first := w.changeTwice()
	inTheClear := func(w *world, args ...string) any {
		return deploymentOf(w.ok(append([]string{"stack", "export", "--show-secrets"}, args...)...)).Resources
	}
	then, second, objects := inTheClear(w, "--at", "2"), inTheClear(w), w.objects()
	require.Contains(t, fmt.Sprint(then), "first-secret")

	w.plunge("restore", "2").exits(1).says("pass --yes")
	w.ok("restore", "2", "--dry-run").says(`~ value: "two" => "one"`, "left with no record", "c-1", "not the cloud", "deploy commit aaaaaaa111")
	require.Equal(t, second, inTheClear(w))
	restored := w.ok("restore", "2", "--yes").says("Restored, as run 4")
	require.Equal(t, then, inTheClear(w))
	w.paste(restored, "restore", "--yes").exits(0)
	require.Equal(t, second, inTheClear(w))

	w.ok("config", "set", "--secret", "token", "from-config")
	w.shell("echo 'new phrase' | plunge stack change-secrets-provider passphrase").exits(0).says("has its new key", "The old key can still open")
	w.plunge("stack", "export", "--show-secrets").fails()
	w = w.with("PULUMI_CONFIG_PASSPHRASE=new phrase")
	require.Equal(t, "from-config\n", w.ok("config", "get", "token").stdout)
	require.Equal(t, second, inTheClear(w))

	w.ok("stack", "rm", "--yes", "--force", "--preserve-config")
	w.ok("restore", "2", "--yes", "--stack", "dev").says("is brought back")
	w.ok("stack", "select", "dev")
	require.Equal(t, then, inTheClear(w))
	require.Equal(t, objects, w.objects())

	// Deploying the program of that time takes the cloud back too. Only c is left over.
	w.program(first)
	w.up()
	require.Equal(t, "one", w.objects()["a-1"].Value)
	require.Len(t, w.ids(), 3)
}

func TestGoingBackInADirectory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	goBackAndChangeTheKey(w)
	w = w.with("PULUMI_CONFIG_PASSPHRASE=new phrase")
	then := moment()
	was := w.export().Resources
	w.ok("destroy", "--yes")
	require.Equal(t, was, deploymentOf(w.ok("stack", "export", "--at", then).says("from its log")).Resources)

	w.ok("log", "prune", "--all").says("No entry is old enough")
	w.ok("log", "prune", "--before", "0s", "--yes")
	require.Len(t, w.runs(), 1)
	w.plunge("restore", "2", "--yes").refused(noEarlierState)
}

func testGoingBack(t *testing.T, server rig.Store) {
	s := on(t, server)
	s.ok("stack", "init", "dev")
	goBackAndChangeTheKey(s.world)
}

func TestGoingBackThroughASidecar(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	job := w.through(w.plunged())
	job.ok("stack", "select", "dev")
	goBackAndChangeTheKey(job)
}

func TestARestoreAsksOnATerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.changeTwice()
	for _, answer := range []string{"n", "y"} {
		term := w.terminal("restore", "2")
		term.await("Go ahead?")
		term.send(answer + "\r")
		term.wait()
		require.Equal(t, map[string]string{"n": "two\n", "y": "one\n"}[answer], w.ok("stack", "output", "out").stdout)
	}
}

func TestARestoreKeepsARenamedObjectDeletable(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	renamed := res(queue)
	renamed["options"] = obj{"aliases": []string{w.urn(queue, "a")}}
	w.program(obj{"b": renamed})
	w.up()
	require.NotContains(t, w.ok("restore", "2", "--yes").says("(rename)").stdout, "no record")
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestARestoreLeavesAnObjectThatHasMovedToItsNewStack(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.ok("stack", "init", "other", "--no-select")
	w.ok("state", "move", "--yes", "--dest", "other", w.urn(queue, "a"))
	w.plunge("restore", "2", "--yes").refused(noEarlierState).says("another stack has now")
	w.ok("restore", "1", "--yes", "--stack", "other")
	w.ok("restore", "2", "--yes")
	// The move has rewritten the object's markers, and a restore changes no object.
	w.ok("claim", w.urn(queue, "a"), "--from", "shop/other", "--yes")
	require.Equal(t, "the markers of "+w.urn(queue, "a")+", which had named shop/other", w.runs()[0].Message)
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestStockPulumisHistoryIsInTheLog(t *testing.T) {
	t.Parallel()
	w := stockStack(t, "PULUMI_DIY_BACKEND_GZIP=true")
	w.stock("refresh", "--yes", "-m", "by stock").exits(0)
	w.ok("stack", "adopt", "--yes")
	runs := w.runs()
	require.Equal(t, []string{"1 stack adopt succeeded", "0 refresh succeeded", "0 update succeeded"}, outline(runs))
	require.Equal(t, map[string]int{"create": 3}, runs[2].Counts)
	w.ok("log").says("stock refresh", "by stock")
	require.Equal(t, "by stock", parse[[]obj](t, w.ok("stack", "history", "--json", "--page-size", "1").stdout)[0]["message"])
}

func TestAStoreOfTheFirstReleaseStartsWithAnEmptyLog(t *testing.T) {
	t.Parallel()
	w := upgrading(t)
	w.released("stack", "init", "dev").exits(0)
	w.released("up", "--yes").exits(0)
	was := w.export().Resources
	require.Empty(t, w.runs())
	w.ok("stack", "rm", "--yes", "--force", "--preserve-config")
	w.ok("restore", "before-1", "--yes", "--stack", "dev")
	w.ok("stack", "select", "dev")
	require.ElementsMatch(t, was, w.export().Resources)
	w.released("preview", "--expect-no-changes").exits(0)
}

func TestTheAutomationAPIReadsThePastInANewJob(t *testing.T) {
	t.Parallel()
	node := rig.Program(t, "node")
	w := newWorld(t).with("NODE_PATH=" + rig.Part(t, "node") + "/node_modules")
	script, err := filepath.Abs("programs/history.js")
	require.NoError(t, err)
	w.program(obj{"a": res(queue)})
	require.Equal(t, "info: none\nhistory: \nrenamed: none\n", w.ok("run", "--", node, script).stdout)
	w.ok("config", "set", "--secret", "token", "from-config")
	w.ok("up", "--yes", "-m", "one")
	w.program(obj{"b": res(queue)})
	w.ok("up", "--yes", "-m", "two")
	require.Equal(t, "info: update succeeded two\nhistory: update succeeded two, update succeeded one\nrenamed: update succeeded two\n",
		w.ok("run", "--", node, script).stdout)
	w.plunge("stack", "history").refused("UnsupportedOnRecordsError").says("plunge log")
}

func TestChangingTheKeyToAndFromAKMS(t *testing.T) {
	t.Parallel()
	aws := moto{t, rig.Moto(t)}
	key := aws.call("kms", "TrentService.CreateKey", obj{})["KeyMetadata"].(obj)["KeyId"].(string)
	provider := "awskms://" + key + "?region=us-east-1&endpoint=" + aws.url
	w := newWorld(t)
	w.changeTwice()
	w.ok("config", "set", "--secret", "--path", "db.password", "from-config")
	check := func(w *world) {
		require.Equal(t, "from-config\n", w.ok("config", "get", "--path", "db.password").stdout)
		w.ok("preview", "--expect-no-changes")
		w.ok("stack", "export", "--at", "2", "--show-secrets").says("first-secret")
	}
	w.plunge("stack", "change-secrets-provider", "awskms://no-such-key?region=us-east-1&endpoint="+aws.url).exits(1)
	check(w)
	w.ok("stack", "change-secrets-provider", provider)
	check(w.with("PULUMI_CONFIG_PASSPHRASE"))
	require.NotContains(t, w.read("Pulumi.dev.yaml"), "encryptionsalt")

	w = w.with("PULUMI_CONFIG_PASSPHRASE=new phrase")
	w.ok("stack", "change-secrets-provider", "passphrase")
	check(w)
	w.ok("stack", "eject", "--yes")
	w.stock("stack", "export", "--show-secrets", "--stack", "dev").exits(0).says("second-secret")
}

func TestAChangeOfPassphraseIsFinishedByRunningItAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.changeTwice()
	w.ok("config", "set", "--secret", "token", "from-config")
	w.write("Pulumi.dev.yaml", "# A comment\n"+w.read("Pulumi.dev.yaml"))
	const change = "echo 'new phrase' | plunge stack change-secrets-provider passphrase"
	file, before := w.read("Pulumi.dev.yaml"), w.stored()
	w.plunge("stack", "change-secrets-provider", "passphrase").exits(1).says("as a line on standard input")
	w.plunge("stack", "change-secrets-provider", "vault").exits(1).says("not a kind of secrets provider")
	w.with("PULUMI_CONFIG_PASSPHRASE=wrong").shell(change).exits(1).says("incorrect passphrase")
	require.Equal(t, before, w.stored())

	// With a link among the files of stock Pulumi's history, the command fails near its end. The file is then put back, as if it had
	// been killed just after the switch.
	obstacle := filepath.Join(w.store, ".pulumi/history/shop/dev/link")
	require.NoError(t, os.MkdirAll(filepath.Dir(obstacle), 0o700))
	require.NoError(t, os.Symlink(w.mkdir("elsewhere"), obstacle))
	w.shell(change).exits(1).says("run the same command again")
	require.NoError(t, os.Remove(obstacle))
	w.write("Pulumi.dev.yaml", file)
	renewed := w.with("PULUMI_CONFIG_PASSPHRASE=new phrase")
	renewed.ok("stack", "export", "--show-secrets").says("second-secret", "was cut short")

	w.shell("echo 'a third' | plunge stack change-secrets-provider passphrase").refused("SecretsMismatchError")
	w.shell(change).exits(0).says("has its new key")
	w.shell(change).exits(0).says("has that passphrase already")
	require.NotContains(t, renewed.ok("up", "--yes", "--expect-no-changes").all(), "cut short")
	require.Equal(t, "from-config\n", renewed.ok("config", "get", "token").stdout)
	require.Contains(t, w.read("Pulumi.dev.yaml"), "# A comment")

	term := w.with("PULUMI_CONFIG_PASSPHRASE").terminal("stack", "change-secrets-provider", "passphrase")
	for _, exchange := range [][2]string{{"to unlock", "new phrase"}, {"new passphrase to protect", sandbox.Passphrase}, {"to confirm", sandbox.Passphrase}} {
		term.await(exchange[0])
		term.send(exchange[1] + "\r")
	}
	term.succeeds()
	w.ok("preview", "--expect-no-changes")
	require.True(t, slices.Contains(outline(w.runs()), "4 stack change-secrets-provider failed"))
}
