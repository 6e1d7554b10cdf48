package simulation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first history")
	histories = flag.Uint64("histories", 0, "how many histories to play; without it, a quick fixed range is played")
	workers   = flag.Int("workers", runtime.NumCPU(), "how many processes play histories")
	without   = flag.String("without", "", "the numbers of the events to leave out of a single history, with commas between them")
	variants  = flag.Bool("variants", false, "play the variants of the first seed, and not the seeds that follow it")
	keepGoing = flag.Bool("keep-going", false, "list every seed that breaks a promise, and shrink none")
	resultsTo = flag.String("results-to", "", "for a worker: the file for its results")
)

// quickRange is how many histories CI plays.
const quickRange = 600

// playAlone plays one history on a fake clock. With one thread, and with run IDs that follow from the seed, it is the same each time.
func playAlone(t *testing.T, h *history, tracer io.Writer) (broken *breach, reached tally) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// The fake clock stands still while a goroutine waits for a mutex, so one that is held during a request stops the history for good.
	defer time.AfterFunc(5*time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("the history of seed %d does not end", h.seed))
	}).Stop()
	synctest.Test(t, func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, h.seed)
		broken, reached = play(h, tracer)
	})
	return broken, reached
}

// seedAfter returns the seed that is n histories further on in a range.
func seedAfter(seed, n uint64) uint64 {
	if *variants {
		n *= variantStep
	}
	return seed + n
}

// results are those of a range of seeds.
type results struct {
	Played  uint64
	Reached tally
	Broken  map[uint64]*breach
}

// TestWorker plays a range of seeds for [playRange], which starts this binary once for each range.
func TestWorker(t *testing.T) {
	if *resultsTo == "" {
		return
	}
	r := results{Reached: tally{}, Broken: map[uint64]*breach{}}
	for seed := *firstSeed; r.Played < *histories && (*keepGoing || len(r.Broken) == 0); seed = seedAfter(seed, 1) {
		// After a panic, this shows which history had it.
		fmt.Println("playing seed", seed)
		broken, reached := playAlone(t, generate(seed, nil), nil)
		r.Played++
		if r.Reached.addAll(reached); broken != nil {
			r.Broken[seed] = broken
		}
	}
	body, err := json.Marshal(r)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(*resultsTo, body, 0o600))
}

// noPanic stands for the promise that a history has broken if it ends its worker.
const noPanic = "the rule against panics"

// runWorker plays a range of seeds in a process of its own, and returns the CPU time that it took too.
func runWorker(ctx context.Context, binary, dir string, first, count uint64, env ...string) (r results, cpu time.Duration, _ error) {
	file := fmt.Sprintf("%s/%d.json", dir, first)
	worker := exec.CommandContext(ctx, binary, "-test.run=^TestWorker$", "-test.timeout=30m", "-results-to="+file,
		fmt.Sprint("-seed=", first), fmt.Sprint("-histories=", count), fmt.Sprint("-keep-going=", *keepGoing), fmt.Sprint("-variants=", *variants))
	worker.Env = append(append(os.Environ(), "GOMAXPROCS=1", "GOGC=800"), env...)
	if output, err := worker.CombinedOutput(); err != nil {
		lastWords := string(output[max(0, bytes.LastIndex(output, []byte("playing seed"))):])
		var seed uint64
		if _, scanErr := fmt.Sscanf(lastWords, "playing seed %d\npanic:", &seed); scanErr != nil {
			return r, 0, fmt.Errorf("%w: %s", err, lastWords)
		}
		_, cause, _ := strings.Cut(lastWords, "\n")
		return results{Played: uint64(bytes.Count(output, []byte("playing seed"))), Broken: map[uint64]*breach{seed: {Promise: noPanic, Text: cause}}}, 0, nil
	}
	body, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(body, &r)
	}
	return r, worker.ProcessState.UserTime() + worker.ProcessState.SystemTime(), cmp.Or(err, os.Remove(file))
}

// playRange shares a range of seeds among the workers. It starts no more of them once a promise is broken.
func playRange(t *testing.T, first, count uint64) (all results, cpu time.Duration) {
	all = results{Reached: tally{}, Broken: map[uint64]*breach{}}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(*workers)
	began, shown, dir := time.Now(), time.Now(), t.TempDir()
	share := min(1000, (count-1)/uint64(*workers)+1)
	for done := uint64(0); done < count; done += share {
		group.Go(func() error {
			mu.Lock()
			isOver := len(all.Broken) > 0 && !*keepGoing
			mu.Unlock()
			if isOver || ctx.Err() != nil {
				return nil
			}
			r, took, err := runWorker(ctx, os.Args[0], dir, seedAfter(first, done), min(share, count-done))
			mu.Lock()
			defer mu.Unlock()
			all.Played, cpu = all.Played+r.Played, cpu+took
			all.Reached.addAll(r.Reached)
			for seed, broken := range r.Broken {
				all.Broken[seed] = broken
				fmt.Printf("seed %d breaks %s: %s\n", seed, broken.Promise, strings.SplitN(broken.Text, "\n", 2)[0])
			}
			if time.Since(shown) > 10*time.Second && all.Played > 0 {
				shown = time.Now()
				left := time.Since(began) / time.Duration(all.Played) * time.Duration(count-all.Played)
				fmt.Printf("%d of %d histories played, about %s to go\n", all.Played, count, left.Round(time.Second))
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	return all, cpu
}

// TestSimulation is `make simulate`.
func TestSimulation(t *testing.T) {
	if *histories == 1 {
		replay(t, *firstSeed)
		return
	}
	count := cmp.Or(*histories, quickRange)
	if testing.Short() && *histories == 0 {
		count /= 10
	}
	r, cpu := playRange(t, *firstSeed, count)
	if *histories > 0 {
		r.Reached.print(os.Stdout)
	}
	if len(r.Broken) > 0 {
		if seed := slices.Min(slices.Collect(maps.Keys(r.Broken))); r.Broken[seed].Promise == noPanic {
			fmt.Printf("\n%s\nTo see each write and call:\n  make simulate SEED=%d HISTORIES=1\n\n", r.Broken[seed].Text, seed)
		} else if !*keepGoing {
			explain(t, seed)
		}
		t.Fatalf("%d of %d histories broke a promise", len(r.Broken), r.Played)
	}
	fmt.Printf("\nSeeds %d to %d break no promise. They took %s of CPU, or %.1f ms each, with %s on %s.\n",
		*firstSeed, seedAfter(*firstSeed, count-1), cpu.Round(time.Second), cpu.Seconds()*1000/float64(count), runtime.Version(), runtime.GOARCH)
	if count >= quickRange && !*variants {
		for _, name := range commonCases {
			require.True(t, r.Reached.has(name), "no history had: %s", name)
		}
	}
}

// commonCases are those that even the quick range has to reach. The rarer ones have pinned seeds.
var commonCases = []string{
	"killed", "paused", "cut off from the store", "lost reply", "late write that lands", "provider dies", "batch that is sent again",
	string(up), string(destroy), string(refresh), string(preview), string(stackImport), string(stateDelete), string(stackRename), string(claim),
	string(release), string(move), string(restore), string(changeKey),
	"--target", "--continue-on-error", "--refresh", "no default refresh", "a wait at the prompt", "a wrong clock",
	"RecordConflictError", "InFlightDependencyError", "DeleteRefusedError", "OtherStoreError",
	"a silent run is taken over", "an object is bound by its name", "an object is bound through the index", "a create waits for the index",
	"the default refresh finds a change", "a record is redirected for a rename", "the log goes back to a run that overlapped another",
}

// explain cuts a failing history down, and prints it with the command that plays it again.
func explain(t *testing.T, seed uint64) {
	original, _ := playAlone(t, generate(seed, nil), nil)
	require.NotNil(t, original, "seed %d breaks no promise when it is played again", seed)
	left := shrink(seed, func(h *history) bool {
		broken, _ := playAlone(t, h, nil)
		return broken != nil && broken.Check == original.Check
	})
	shrunk := generate(seed, left)
	broken, _ := playAlone(t, shrunk, nil)
	fmt.Printf("\nSeed %d breaks %s: %s\n\nOf its %d events, these are enough:\n", seed, original.Promise, cmp.Or(broken, original).Text, len(generate(seed, nil).events))
	printEvents(shrunk)
	fmt.Printf("\nTo see each write and call:\n  make simulate SEED=%d HISTORIES=1 WITHOUT=%s\n\n", seed, strings.ReplaceAll(strings.Trim(fmt.Sprint(left), "[]"), " ", ","))
}

func printEvents(h *history) {
	for _, e := range h.events {
		fmt.Printf("%4d  %s\n", e.number, e.text)
	}
}

// replay plays one history, and prints all that happens in it.
func replay(t *testing.T, seed uint64) {
	var left []int
	for text := range strings.FieldsFuncSeq(*without, func(r rune) bool { return r == ',' }) {
		number, err := strconv.Atoi(text)
		require.NoError(t, err, "WITHOUT has to be numbers, with commas between them")
		left = append(left, number)
	}
	h := generate(seed, left)
	printEvents(h)
	broken, _ := playAlone(t, h, os.Stdout)
	if broken == nil {
		return
	}
	if left == nil {
		explain(t, seed)
	}
	t.Fatalf("seed %d breaks %s: %s", seed, broken.Promise, broken.Text)
}
