package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// debugLines picks the lines of the debug log from what a command has printed.
func debugLines(r result) []string {
	return slices.DeleteFunc(strings.Split(r.stderr, "\n"), func(line string) bool { return !strings.Contains(line, "level=DEBUG") })
}

// logs requires one line of the debug log to have all the parts.
func (r result) logs(t *testing.T, parts ...string) result {
	t.Helper()
	require.True(t, slices.ContainsFunc(debugLines(r), func(line string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	}), "no line of the log has all of %q:\n%s", parts, r.stderr)
	return r
}

// Every command of a world fails its test if it prints one of the program's secrets, so that holds for the log too.
func TestTheDebugLogSaysWhyAndGivesNothingAway(t *testing.T) {
	t.Parallel()
	const token, password, value = "config-token", "the-queues-password", "a-plain-value"
	w := newWorld(t).with(simcloud.PlainVariable + "=1")
	w.ok("config", "set", "--secret", "aws:token", token)
	program := obj{
		"jobs": res(queue, obj{"password": secret(password), "value": value}), "lost": res(queue), "taken": res(queue),
		"kept": res(queue, nil, obj{"retainOnDelete": true}),
	}
	w.program(program)
	require.Empty(t, debugLines(w.up()), "the log is off unless it is asked for")
	ids := w.ids()
	w = w.with("PLUNGE_LOG=debug")
	var logged []string
	keep := func(r result) result {
		logged = append(logged, debugLines(r)...)
		return r
	}

	w.ok("state", "delete", "--yes", w.urn(queue, "lost"))
	keep(w.up()).
		logs(t, "side=job", "store").
		logs(t, "side=host", "looked for the object of a create", "::lost", "bind it, since an object has the resource's markers and no record").
		logs(t, "checked a resource", "::jobs", "marked=true").
		logs(t, "provider call", "method=Read", "::jobs", "result=OK").
		logs(t, "store request", "operation=list").
		logs(t, "store request", "operation=create", "resources/", "result=ok")

	// Another stack takes one object, and a provider's error quotes the secrets.
	taken := ids[slices.IndexFunc(ids, func(id string) bool { return strings.HasPrefix(id, "taken") })]
	ours := w.objects()[taken].Tags
	w.setTags(taken, markersOf("shop/prod", queue+"::taken"))
	w.faults(simcloud.Fault{Method: "Read", Name: "jobs", Effect: simcloud.Fail, Message: "rejected " + token + " and " + password})
	keep(w.plunge("destroy", "--yes").refused("DeleteRefusedError")).
		logs(t, "vetted a delete", "::taken", "mayDelete=false", "its marker names another stack").
		logs(t, "vetted a delete", "::jobs", "mayDelete=false", "it cannot be read").
		logs(t, "msg=refused", "error=DeleteRefusedError")

	w.faults()
	w.setTags(taken, ours)
	keep(w.ok("destroy", "--yes")).
		logs(t, "vetted a delete again", "::jobs", "mayDelete=true").
		logs(t, "a delete may leave its object in the cloud", "::kept").
		logs(t, "provider call", "method=Delete", "::taken")

	for _, private := range append(ids, token, password, value, "rejected") {
		require.NotContains(t, strings.Join(logged, "\n"), private)
	}
}

func TestTheDebugLogSaysWhatARunWaitsFor(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	w.program(obj{"a": res(queue), "b": res(queue)})
	killed := w.inside(simcloud.Fault{Method: "Create", Name: "b", Effect: simcloud.HoldReply}, "up")
	eventually(t, "the cloud to make the object", func() bool { return len(w.ids()) == 2 })
	killed.signalGroup(syscall.SIGKILL)
	killed.wait()
	w.endOrphanedLanguageHost()
	eventually(t, "the providers to end", func() bool { return len(w.running()) == 0 })
	w.faults()
	w.with("PLUNGE_LOG=debug").up().logs(t, "side=host", "waiting for another run", "other=").logs(t, "::b", "interruptedCreates=1")
}
