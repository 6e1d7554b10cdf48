//go:build linux

// Command bench times plunge beside stock Pulumi, with and without its checkpoints. `make bench` runs it,
// and docs/performance.md has the method. It needs Linux. It must not know plunge's packages: it runs the built
// program, and measures it from outside.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
)

func main() {
	var t tools
	flag.StringVar(&t.plunge, "plunge", "", "measure this `program`, given as a whole path, in place of a new build")
	flag.StringVar(&t.profiles, "profiles", "", "keep plunge's CPU profiles in this `folder`, given as a whole path")
	only := flag.String("only", "", "play only the scenarios whose names match this `pattern`")
	without := flag.String("without", "", "leave out the `side` of this name, such as DIY")
	runs := flag.Int("runs", 0, "how often to play each side, in place of each scenario's own number")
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
	t.plunge = cmp.Or(t.plunge, filepath.Join(t.built, "plunge"))
	if t.pulumi, err = rigPart("pulumi"); err != nil {
		return err
	}
	if t.yaml, err = rigPart("yaml"); err != nil {
		return err
	}
	for _, s := range chosen {
		runs := cmp.Or(runs, s.runs)
		for run := range runs {
			// No side always follows the same other.
			sides := slices.Concat(s.sides[run%len(s.sides):], s.sides[:run%len(s.sides)])
			if run == runs/2 {
				sides = slices.Concat(sides, s.once)
			}
			for _, player := range sides {
				if player.name == without {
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

// rigPart returns the folder of a part of the test rig, which it first builds or installs if need be.
func rigPart(name string) (string, error) {
	get := exec.Command("e2e/rig/get", name)
	get.Stderr = os.Stderr
	dir, err := get.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", get, err)
	}
	return strings.TrimSpace(string(dir)), nil
}
