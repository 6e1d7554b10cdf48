package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

type step struct {
	name   string
	change func(program obj)
	fault  simcloud.Fault
	// command is `up` if empty.
	command string
	fails   bool
}

func history(w *world) []step {
	odd, long := `a (b)#[0]* "é" $x::y/..`, strings.Repeat("long", 100)
	alias := func(urn string) obj { return obj{"aliases": []string{urn}} }
	return []step{
		{name: "create", change: func(p obj) {
			p["a"] = res(queue, obj{"zone": "1", "password": obj{"fn::secret": "hunter2"}})
			p["b"] = res(queue, obj{"value": "${a.arn}"})
			p["child"] = res(topic, nil, obj{"parent": "${b}"})
			p["policy"] = res(policy, obj{"zone": "${a.arn}"})
			p["retained"] = res(queue, nil, obj{"retainOnDelete": true})
			p["protected"] = res(role, nil, obj{"protect": true})
			p["odd"], p["long"] = named(odd, res(queue)), named(long, res(queue, nil, obj{"dependsOn": []string{"${odd}"}}))
		}},
		{name: "replace", change: func(p obj) { p["a"] = res(queue, obj{"zone": "2"}) }},
		{name: "replace, deleting first", change: func(p obj) { p["a"] = res(queue, obj{"zone": "3"}, obj{"deleteBeforeReplace": true}) }},
		{name: "alias", change: func(p obj) { p["b"] = named("b2", res(queue, obj{"value": "${a.arn}"}, alias(w.urn(queue, "b")))) }},
		{name: "re-parent", change: func(p obj) {
			p["child"] = res(topic, nil, alias(w.urn(queue+"$"+topic, "child")))
			options := alias(w.urn(queue, odd))
			options["parent"] = "${child}"
			p["odd"] = named(odd, res(queue, nil, options))
		}},
		{name: "a failed create", fails: true, fault: simcloud.Fault{Method: "Create", Effect: simcloud.Fail},
			change: func(p obj) { p["late"] = res(queue, nil, obj{"dependsOn": allOf(p)}) }},
		{name: "a create that does not come up", fails: true, fault: simcloud.Fault{Method: "Create", Effect: simcloud.FailInit}},
		{name: "a failed delete", fails: true, fault: simcloud.Fault{Method: "Delete", Effect: simcloud.Fail},
			change: func(p obj) { p["late"] = res(queue, obj{"zone": "moved"}) }},
		{name: "retain", change: func(p obj) { delete(p, "retained") }},
		{name: "protect", fails: true, change: func(p obj) { delete(p, "protected") }},
		{name: "refresh", command: "refresh"},
		{name: "unprotect", change: func(p obj) { p["protected"] = res(role) }},
		{name: "destroy", command: "destroy"},
	}
}

func allOf(program obj) (references []string) {
	for _, name := range slices.Sorted(maps.Keys(program)) {
		references = append(references, "${"+name+"}")
	}
	return references
}

// One history gives the same calls and the same state under stock DIY and under plunge.
func TestParityWithStock(t *testing.T) {
	t.Parallel()
	for name, marked := range map[string]bool{"a provider that plunge does not mark": false, "bridged AWS": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stock, plunge := bareWorld(t), bareWorld(t)
			inPackage := func(text string) string {
				if marked {
					return text
				}
				return strings.ReplaceAll(text, "aws", "other")
			}
			sides := map[*world]func(...string) result{stock: stock.stock, plunge: plunge.plunge}
			for w, run := range sides {
				w.install(inPackage("aws"), "1.0.0")
				run("stack", "init", "dev").exits(0)
			}
			program := obj{}
			for _, s := range history(stock) {
				if s.change != nil {
					s.change(program)
				}
				calls, states := map[*world][]string{}, map[*world]string{}
				for w, run := range sides {
					w.program(program, obj{"outputs": obj{"arn": "${a.arn}", "step": s.name}})
					w.write("Pulumi.yaml", inPackage(w.read("Pulumi.yaml")))
					w.faults(s.fault)
					args := []string{s.command, "--yes"}
					if s.command == "" {
						args[0] = "up"
					}
					from := len(w.log())
					outcome := run(args...)
					require.Equal(t, s.fails, outcome.code != 0, "%s\n%s", s.name, outcome.all())
					calls[w] = comparableCalls(w.log()[from:], marked, s)
					states[w] = comparableState(t, deploymentOf(run("stack", "export", "--show-secrets")), marked)
				}
				require.Equal(t, calls[stock], calls[plunge], s.name)
				require.Equal(t, states[stock], states[plunge], s.name)
			}
			require.Equal(t, []string{"retained-1"}, plunge.ids())
		})
	}
}

// comparableCalls leaves out the reads of the default refresh and, where objects are marked, the calls that markers are known to add.
func comparableCalls(log []simcloud.Call, marked bool, s step) (calls []string) {
	for _, call := range log {
		forMarkers := call.Method == "GetMapping" ||
			call.Method == "Read" && s.command == "destroy" ||
			call.Method == "Update" && (s.name == "alias" || s.name == "re-parent")
		forRefresh := call.Method == "Read" && s.command == ""
		if !forRefresh && (!marked || !forMarkers) {
			calls = append(calls, fmt.Sprint(call.Method, " ", call.URN, " ", call.ID))
		}
	}
	return slices.Sorted(slices.Values(calls))
}

// comparableState leaves out times, random IDs, the order of unrelated resources, and the markers.
func comparableState(t *testing.T, deployment apitype.DeploymentV3, marked bool) string {
	for i := range deployment.Resources {
		state := &deployment.Resources[i]
		state.Created, state.Modified, state.SourcePosition, state.StackTrace = nil, nil, "", nil
		slices.Sort(state.Dependencies)
		for key, urns := range state.PropertyDependencies {
			if slices.Sort(urns); len(urns) == 0 {
				delete(state.PropertyDependencies, key)
			}
		}
		if marked {
			delete(state.Inputs, "tags")
			delete(state.Outputs, "tags")
		}
	}
	slices.SortFunc(deployment.Resources, func(a, b apitype.ResourceV3) int {
		return strings.Compare(string(a.URN)+string(a.ID), string(b.URN)+string(b.ID))
	})
	body, err := json.MarshalIndent([]any{deployment.Resources, deployment.PendingOperations}, "", " ")
	require.NoError(t, err)
	return regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`).ReplaceAllString(string(body), "UUID")
}
