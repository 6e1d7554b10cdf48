//go:build linux

// Command bench times plunge beside stock Pulumi, with and without its checkpoints. `make bench` runs it,
// and docs/performance.md has the method. It needs Linux. It must not know plunge's packages: it runs the built
// program, and measures it from outside.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
)

func main() {
	var t tools
	flag.StringVar(&t.pulumi, "pulumi", "", "the `folder` of the stock CLI")
	flag.StringVar(&t.yaml, "yaml", "", "the `folder` of the YAML language host")
	flag.StringVar(&t.profiles, "profiles", "", "keep plunge's CPU profiles in this `folder`, given as a whole path")
	only := flag.String("only", "", "play only the scenarios whose names match this `pattern`")
	without := flag.String("without", "", "leave out the `side` of this name, such as DIY")
	runs := flag.Int("runs", 3, "how often to play each side")
	chart := flag.String("chart", "", "draw the chart into this `file`")
	flag.Parse()
	// The bucket is in this process, which should take little from what it measures.
	debug.SetGCPercent(400)

	pattern, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	chosen := slices.DeleteFunc(scenarios, func(s scenario) bool { return !pattern.MatchString(s.name) })
	measured := &results{samples: map[row][]sample{}}
	// What was measured before a failure has taken long enough to be worth showing.
	err = measured.measure(t, chosen, *runs, *without)
	measured.printTargets(os.Stdout)
	fmt.Println()
	measured.printFigures(os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
	if *chart != "" {
		if err := os.WriteFile(*chart, []byte(measured.chart()), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func (r *results) measure(t tools, chosen []scenario, runs int, without string) (err error) {
	if t.built, err = os.MkdirTemp("", "plunge-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.built)
	// ext4 is slow to make files where others have just been removed. This has it keep the machines apart.
	_ = exec.Command("chattr", "+T", t.built).Run()
	if output, err := exec.Command("go", "build", "-o", t.built, "./cmd/plunge", "./e2e/simcloud/provider").CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, output)
	}
	for _, s := range chosen {
		for run := range runs + s.extra {
			// No side always follows the same other.
			sides := slices.Concat(s.sides[run%len(s.sides):], s.sides[:run%len(s.sides)])
			if run == runs/2 {
				sides = slices.Concat(sides, s.once)
			}
			for _, player := range sides {
				if player.name == without || run >= runs && player.name == stockSide.name && floor.among(sides) {
					continue
				}
				if err := s.play(t, player, r); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
