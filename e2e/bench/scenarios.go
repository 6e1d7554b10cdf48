//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// padding gives a resource about 3 KB of a stock checkpoint.
const padding = 1000

const (
	roundTrip   = 50 * time.Millisecond
	chainLength = 40
	// readerFolder has the project that refers to the measured stack.
	readerFolder = "../reader"
)

// program returns the files of one edition of a Pulumi program, by their paths in a machine.
type program func(edition int) map[string]string

func simulated(p simcloud.Program) program {
	return func(edition int) map[string]string {
		p.Edition = edition
		return map[string]string{
			"project/Pulumi.yaml": p.YAML(),
			"reader/Pulumi.yaml": "name: reader\nruntime: yaml\nresources:\n  shop:\n    type: pulumi:pulumi:StackReference\n" +
				"    properties: {name: organization/shop/dev}\noutputs:\n  first: ${shop.outputs[\"first\"]}\n",
		}
	}
}

func queues(n int) program { return simulated(simcloud.Program{Queues: n, Padding: padding}) }

// largeOutput is a program with one resource, and a stack output of that many megabytes of letters at random.
func largeOutput(megabytes int) program {
	return func(int) map[string]string {
		value, random := make([]byte, megabytes*megabyte), rand.New(rand.NewPCG(1, 1))
		for i := range value {
			value[i] = 'a' + byte(random.IntN(26))
		}
		return map[string]string{
			"project/large.txt":   string(value),
			"project/Pulumi.yaml": fmt.Sprint(simcloud.Program{Queues: 1}.YAML(), "  large:\n    fn::readFile: ./large.txt\n"),
		}
	}
}

func up(flags ...string) []string {
	return slices.Concat([]string{"up", "--yes", "--skip-preview", "--refresh=false"}, flags)
}

var (
	destroy = []string{"destroy", "--yes", "--skip-preview"}
	// With no flag plunge refreshes, and stock Pulumi does not.
	upByDefault      = []string{"up", "--yes"}
	upWithRefresh    = []string{"up", "--yes", "--refresh"}
	upWithoutRefresh = []string{"up", "--yes", "--refresh=false"}

	bothSides = []side{plunge, stockSide}
	allSides  = []side{plunge, stockSide, bare}
	onlyOurs  = []side{plunge}
	onlyStock = []side{stockSide}
)

func readingOutputs(more ...step) []step {
	return slices.Concat([]step{
		{args: up("--parallel", "32")},
		{args: []string{"stack", "init", "dev", "--cwd", readerFolder}},
		{name: "stack output", args: []string{"stack", "output"}, delay: roundTrip, cold: true},
		{name: "StackReference", args: []string{"preview", "--cwd", readerFolder}, delay: roundTrip, cold: true},
	}, more)
}

func growing(name string, count, runs int) scenario {
	return scenario{name: name, program: queues(count), sides: onlyOurs, runs: runs, onS3: true, steps: []step{
		{name: "create", args: up("--parallel", "32")},
		{name: "one change", args: up("--parallel", "32"), edition: 1},
		{name: "destroy", args: slices.Concat(destroy, []string{"--parallel", "32"})},
	}}
}

var scenarios = []scenario{
	{name: "AWS", program: awsObjects(80), sides: bothSides, runs: 3, onAWS: true, steps: []step{
		{args: up()},
		{name: "one change", args: upByDefault, edition: 1},
		{name: "one change, --refresh", args: upWithRefresh, edition: 2, only: onlyStock},
		{name: "one change, --refresh=false", args: upWithoutRefresh, edition: 2, only: onlyOurs},
	}},
	{name: "600 slow reads", program: queues(600), sides: bothSides, runs: 3, env: []string{simcloud.ReadTimeVariable + "=100ms"}, steps: []step{
		{args: up()},
		{name: "no change", args: upByDefault, only: onlyOurs},
		{name: "no change, --refresh", args: upWithRefresh, only: onlyStock},
	}},
	{name: "60", program: queues(60), sides: allSides, runs: 15, steps: []step{
		{args: up()},
		{name: "no change", args: upByDefault},
		{name: "preview", args: []string{"preview"}},
		{name: "stack output", args: []string{"stack", "output"}},
	}},
	{name: "600", program: queues(600), sides: []side{plunge, floor, bare}, once: onlyStock, runs: 7, steps: []step{
		{name: "create", args: up()},
		{name: "no change", args: up()},
		{name: "destroy", args: destroy},
	}},
	{name: "30 on S3", program: queues(30), sides: onlyOurs, runs: 1, onS3: true, steps: readingOutputs()},
	{name: "3,000 on S3", program: queues(3000), sides: allSides, runs: 3, onS3: true, steps: readingOutputs(
		step{name: "one change", args: upByDefault, edition: 1, delay: roundTrip, cold: true},
	)},
	{name: "5 MB output", program: largeOutput(5), sides: allSides, runs: 5, weighsJob: true, steps: []step{{args: up()}, {name: "no change", args: upByDefault}}},
	{name: "50 MB output", program: largeOutput(50), sides: allSides, runs: 1, weighsJob: true, steps: []step{{args: up()}, {name: "no change", args: upByDefault}}},
	{name: "600 on S3", program: queues(600), sides: onlyOurs, runs: 1, onS3: true, steps: []step{{name: "create", args: up("--parallel", "32"), delay: roundTrip}}},
	{name: "chain on S3", program: simulated(simcloud.Program{Queues: chainLength, Padding: padding, Chain: true}), sides: bothSides, runs: 1, onS3: true,
		steps: []step{{name: "create", args: up(), delay: roundTrip}}},
	growing("3,000 on near S3", 3000, 1),
	growing("30,000 on near S3", 30_000, 1),
}
