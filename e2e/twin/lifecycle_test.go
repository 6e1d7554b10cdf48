package twin

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// One scenario has all four of the differences that are allowed.
func TestTheAllowedDifferences(t *testing.T) {
	t.Parallel()
	allowedDifferences(newTwin(t, simulated))
}

func allowedDifferences(tw *twin) {
	tw.program(obj{
		"jobs":   res(queue, obj{"value": "one", "password": secret("hunter2"), "tags": obj{"team": "a"}}),
		"events": res(topic, obj{"value": "${jobs.arn}"}),
	}, obj{"outputs": obj{"name": "${jobs.name}", "password": "${jobs.password}"}})
	tw.up()

	tw.loseState()
	tw.up(binds("jobs"), binds("events"))

	tw.edit("events", func(o *simcloud.Object) { o.Value = "edited" })
	tw.up(repairs("events/value"))
	tw.destroy()
}

// The simulated cloud deletes nothing along with a container, so here the option only skips the delete.
func TestObjectsThatDeletedWithLeavesAreNotBound(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService)
	tw.program(obj{"container": res(topic), "left": res(topic, nil, obj{"deletedWith": "${container}", "dependsOn": []string{"${container}"}})})
	tw.up(noNextPreview)
	tw.up("--replace", urn(topic, "container"), noNextPreview)
	tw.destroy(noNextPreview)
	tw.up(noNextPreview)
}

// The replacement is forced, and under an alias, so no call to the provider says which resource its deletes are for.
func TestADeleteFirstReplacementUnderANewNameAndProvider(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService)
	program := func(network string, options obj, after []string) obj {
		options["deleteBeforeReplace"] = true
		return obj{
			"west":  res("pulumi:providers:aws", obj{"region": "us-west-2"}),
			network: res(vpc, nil, options),
			"owner": res(topic, nil, obj{"dependsOn": after}),
			"user": res(queue, obj{"value": "${" + network + ".id}"},
				obj{"replaceOnChanges": []string{"value"}, "deletedWith": "${owner}", "dependsOn": []string{"${owner}"}}),
		}
	}
	tw.program(program("old", obj{}, []string{}))
	tw.up(noNextPreview)
	tw.program(program("new", obj{"provider": "${west}", "aliases": []string{urn(vpc, "old")}}, []string{"${new}"}))
	tw.up()
}

// The rename updates the cluster's markers, and the provider's preview of an update does not know the ARN.
func TestARenameDoesNotThreatenAProtectedDependent(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService)
	program := func(name string, options obj) obj {
		return obj{name: res(cluster, nil, options), "database": res(queue, obj{"zone": "${" + name + ".arn}"}, obj{"protect": true})}
	}
	tw.program(program("old", nil))
	tw.up(noNextPreview)
	tw.program(program("new", obj{"aliases": []string{urn(cluster, "old")}}))
	tw.up()
}

// Pulumi deletes a replaced object only after the creates, so its name is still taken when the program returns to it.
func TestReturningToTheNameOfAnObjectThatAwaitsDeletionFailsAsUnderStock(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService)
	tw.program(obj{"deployer": res(role, obj{"name": "first"})})
	tw.up(noNextPreview)

	tw.program(obj{"deployer": res(role, obj{"name": "second"})})
	tw.faults(simcloud.Fault{Method: "Create", Effect: simcloud.FailInit})
	tw.up(fails, noNextPreview)

	tw.faults()
	tw.program(obj{"deployer": res(role, obj{"name": "first"})})
	r := tw.up(fails, noNextPreview)
	assert.Contains(t, r.stock.all(), "AlreadyExists: first")
	assert.Contains(t, r.plunge.all(), "AlreadyExists: first")
}
