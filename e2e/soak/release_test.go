package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/plunge-iac/plunge/e2e/sandbox"
)

// This file makes the programs.

type obj = map[string]any

// services are the parts of the stack, one for each pipeline.
var services = []string{"cart", "mail", "pay", "search"}

// shared is the resource that all the services depend on. It is updated, and never replaced.
const shared = "shared"

// part is a resource that each service has. plunge can find each of these types after an interrupted create.
type part struct {
	name, token string
	// uses is the part whose ARN this one takes, if any.
	uses string
	// optional is set for a part that comes and goes.
	optional bool
}

var parts = []part{
	// The cloud chooses a network's ID, so only a listing can find it, and a second create would make a second object.
	{name: "network", token: "aws:ec2/vpc:Vpc"},
	// A queue has a stable name. With a dependent, its replacement gets a successor name and is created first.
	{name: "queue", token: "aws:sqs/queue:Queue", uses: "network"},
	{name: "logs", token: "aws:cloudwatch/logGroup:LogGroup", uses: "queue", optional: true},
	// Nothing depends on a topic, so it is deleted first and comes back under the same name.
	{name: "topic", token: "aws:sns/topic:Topic"},
}

// release is one version of the stack's shape.
type release struct {
	number int
	// zones has each resource of the services by name, with its zone. A change of the zone replaces the object.
	zones map[string]int
}

func firstRelease() release {
	r := release{zones: map[string]int{}}
	for _, service := range services {
		for _, p := range parts {
			r.zones[service+"-"+p.name] = 0
		}
	}
	return r
}

// next returns a release in which each service has one resource replaced, and perhaps another added or removed.
func (r release) next(random *rand.Rand) release {
	next := release{number: r.number + 1, zones: maps.Clone(r.zones)}
	for _, service := range services {
		replaced := random.IntN(len(parts))
		for i, p := range parts {
			name := service + "-" + p.name
			_, exists := r.zones[name]
			switch toggled := p.optional && random.IntN(2) == 0; {
			case toggled && exists:
				delete(next.zones, name)
			case toggled, i == replaced:
				next.zones[name] = next.number
			}
		}
	}
	return next
}

// names lists the resources that have objects.
func (r release) names() []string { return append(slices.Sorted(maps.Keys(r.zones)), shared) }

// keeps reports whether a resource is to have the same object as in an earlier release.
func (r release) keeps(name string, earlier release) bool {
	zone, exists := r.zones[name]
	earlierZone, existed := earlier.zones[name]
	return name == shared || exists && existed && zone == earlierZone
}

// program returns the release's resources. Those of a service's own pipeline have values that the other pipelines' lack,
// so that their updates disagree. With no service, it is the program that the stack ends with.
func (r release) program(ownService string) obj {
	resources := obj{shared: sandbox.Resource("aws:sqs/queue:Queue", obj{"value": fmt.Sprint(r.number), "password": sandbox.Secret("hunter2")})}
	for _, service := range services {
		for _, p := range parts {
			zone, exists := r.zones[service+"-"+p.name]
			if !exists {
				continue
			}
			properties := obj{"zone": fmt.Sprint("zone-", zone), "value": "usual"}
			if p.uses != "" {
				properties["value"] = fmt.Sprintf("${%s-%s.arn}", service, p.uses)
			} else if service == ownService {
				properties["value"] = fmt.Sprint("edit-", r.number)
			}
			resources[service+"-"+p.name] = sandbox.Resource(p.token, properties, obj{"dependsOn": []string{"${" + shared + "}"}})
		}
	}
	return resources
}
