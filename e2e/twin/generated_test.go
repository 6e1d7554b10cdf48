package twin

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed to play; without it, a quick fixed set is played")
	seedCount = flag.Uint64("seeds", 1, "how many seeds to play, from -seed on")
)

// quickSeeds are the ones that CI plays. Between them they reach every feature.
var quickSeeds = []uint64{4, 8, 13}

func seedsToPlay() (seeds []uint64) {
	if *firstSeed == 0 {
		return quickSeeds
	}
	for i := range *seedCount {
		seeds = append(seeds, *firstSeed+i)
	}
	return seeds
}

func TestGeneratedScenarios(t *testing.T) {
	t.Parallel()
	for _, seed := range seedsToPlay() {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			play(t, seed)
		})
	}
}

func play(t *testing.T, seed uint64) {
	var played []string
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the steps so far:\n%s\nTo play this again:\n  go test -count=1 ./e2e/twin -run TestGeneratedScenarios -seed %d -release=%t",
				strings.Join(played, "\n"), seed, *useRelease)
		}
	})
	tw := newTwin(t, simulated, withKeyService)
	steps := generate(seed)
	for i, step := range steps {
		for _, name := range step.madeByHand {
			tw.outside(func(s *side) {
				require.NoError(t, s.simcloud().Put(simcloud.Object{Region: region, Kind: "aws_sqs_queue", ID: name, Name: name}))
			})
		}
		tw.program(step.resources, obj{"outputs": step.outputs})
		tw.faults(step.faults...)
		played = append(played, step.describe(t))
		var arguments []any
		for _, arg := range step.args {
			arguments = append(arguments, arg)
		}
		// A first program that failed would leave nothing to compare.
		if i > 0 {
			arguments = append(arguments, mayFail)
		}
		if r := tw.step(arguments...); r.stock.code != 0 {
			t.Logf("%q failed on both sides: %s", step.args, firstError.FindString(r.stock.all()))
		}
	}
}

var firstError = regexp.MustCompile(`error: .*`)

// describe has a line for the command, and one for each resource.
func (step generatedStep) describe(t *testing.T) string {
	text := fmt.Sprintf("%s, with the faults %v and the outputs %s", strings.Join(step.args, " "), step.faults, encode(t, step.outputs))
	for _, name := range slices.Sorted(maps.Keys(step.resources)) {
		text += "\n  " + name + ": " + encode(t, step.resources[name])
	}
	return text
}

// features has, for each, what a step that uses it looks like.
var features = map[string]string{
	"parents": `"parent":`, "components": site, "aliases": `"aliases":`, "import": `"import":`, "protect": `"protect":true`,
	"retainOnDelete": `"retainOnDelete":true`, "deletedWith": `"deletedWith":`, "ignoreChanges": `"ignoreChanges":`,
	"replaceOnChanges": `"replaceOnChanges":`, "deleteBeforeReplace": `"deleteBeforeReplace":true`,
	"explicit providers": `"provider":`, "get": `"get":`, "secrets": `"password":\{"fn::secret"`,
	"references by name": `"(value|zone)":"\$\{\w+\.name\}"`, "--target": `--target `, "--exclude": `--exclude `,
	"--continue-on-error": `--continue-on-error`,
}

func featuresOf(t *testing.T, seed uint64) (reached []string) {
	for i, step := range generate(seed) {
		text := step.describe(t)
		for feature, pattern := range features {
			if regexp.MustCompile(pattern).MatchString(text) {
				reached = append(reached, feature)
			}
		}
		// In the first preview, no ARN is known yet.
		if i == 0 && regexp.MustCompile(`"(value|zone|team)":"\$\{\w+\.arn\}"`).MatchString(text) {
			reached = append(reached, "unknowns")
		}
	}
	return reached
}

func TestTheQuickSeedsReachEveryFeature(t *testing.T) {
	t.Parallel()
	var reached []string
	for _, seed := range quickSeeds {
		reached = append(reached, featuresOf(t, seed)...)
	}
	assert.Contains(t, reached, "unknowns")
	for feature := range features {
		assert.Contains(t, reached, feature)
	}
}

func TestASeedAlwaysGivesTheSameScenario(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		require.Equal(t, generate(seed), generate(seed))
		require.NotEqual(t, generate(seed), generate(seed+1))
	}
}
