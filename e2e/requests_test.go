package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/mems3"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// counted is a world with an instant provider, and a store on S3 whose requests are counted.
type counted struct {
	*world
	bucket *mems3.Bucket
}

func newCounted(t *testing.T) counted {
	t.Helper()
	bucket := &mems3.Bucket{}
	server := httptest.NewServer(bucket)
	t.Cleanup(server.Close)
	w := bareWorld(t).with("PLUNGE_BACKEND_URL=plunge+"+mems3.URL(server.URL), "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy",
		simcloud.InstantVariable+"=1", simcloud.AutonameVariable+"=1")
	w.install("aws", "1.0.0")
	w.ok("stack", "init", w.stack)
	return counted{w, bucket}
}

// requests runs a command, and returns its requests but for the probe and the lease's renewals.
func (c counted) requests(p simcloud.Program, args ...string) requests {
	c.t.Helper()
	c.write("Pulumi.yaml", p.YAML())
	c.bucket.Take()
	c.ok(args...)
	return mems3.WithoutUpkeep(c.bucket.Take())
}

type requests []mems3.Request

// of names the requests of those kinds, in order. A lease's ID, the number of a log's entry and the reads of the bucket's settings are left out.
func (all requests) of(kinds ...mems3.Kind) (names []string) {
	for _, r := range all {
		if slices.Contains(kinds, r.Kind) && !strings.HasPrefix(r.Key, "?") {
			key, _, _ := strings.Cut(r.Key, "/runs/")
			if strings.Contains(key, "/log/") {
				key = strings.TrimRight(key, "0123456789")
			}
			names = append(names, string(r.Kind)+" "+key)
		}
	}
	slices.Sort(names)
	return names
}

func (all requests) reads() []string  { return all.of(mems3.Read) }
func (all requests) writes() []string { return all.of(mems3.Write, mems3.Delete) }

// upAtOnce is an update alone, without the preview and the refresh, whose requests are counted apart.
var upAtOnce = []string{"up", "--yes", "--skip-preview", "--refresh=false", "--parallel", "32"}

func TestRequestsFollowTheChange(t *testing.T) {
	t.Parallel()
	c := newCounted(t)
	const queues = 3000
	program := simcloud.Program{Queues: queues}
	created := c.requests(program, upAtOnce...)
	assert.LessOrEqual(t, len(created.writes()), 2*queues+16, "a claim and a result for each")
	assert.LessOrEqual(t, len(created.of(mems3.Read, mems3.List)), 40, "%q", created.of(mems3.Read, mems3.List))

	// The run that wrote the records has left them in the cache.
	program.Edition++
	changed := c.requests(program, upAtOnce...)
	assert.Len(t, changed.writes(), 7, "the lease, the log's entry, the claim, the result, the checkpoint's time, the entry's end and the lease's")
	assert.Len(t, changed.reads(), 11)

	// With no cache, the bundle serves all but the records that have changed since it was written.
	cache := filepath.Join(c.home, ".cache/plunge/records")
	require.NoError(t, os.RemoveAll(cache))
	program.Edition++
	cold := c.requests(program, upAtOnce...)
	assert.Len(t, cold.writes(), 7)
	assert.LessOrEqual(t, len(cold.reads()), 25, "16, and any record that the bundle lacks: %q", cold.reads())

	// Without the bundle, each record is read. That is long enough to show, with the bucket so far away.
	require.NoError(t, os.RemoveAll(cache))
	c.bucket.Put(".pulumi/records/bundles/shop/dev/bundle", []byte("damaged"))
	c.bucket.SetDelay(100 * time.Millisecond)
	c.bucket.Take()
	screen := c.terminal("stack", "export", "--file", "state.json").wait().exits(0).all()
	assert.Regexp(t, `\r\x1b\[Kplunge: reading records: \d+ of 300\d\r\x1b\[K`, screen)
	cold = c.bucket.Take()
	assert.Len(t, cold.reads(), len(c.bucket.Objects(".pulumi/records/stacks/"))+5, "each record once, the bundle, and the stack's own files")
	assert.Empty(t, cold.writes())
}

func TestTheCacheIsSafeToDamageAndOtherStacksCostNothing(t *testing.T) {
	t.Parallel()
	c := newCounted(t)
	c.program(obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}}), "b": res(queue), "c": res(queue)})
	c.up()
	cache := filepath.Join(c.home, ".cache/plunge/records")
	copies := files(t, cache)
	require.Len(t, copies, len(c.bucket.Objects(".pulumi/records/stacks/")))
	assert.Contains(t, fmt.Sprint(copies), "ciphertext")
	assert.NotContains(t, fmt.Sprint(copies), "hunter2")

	// Another machine changes the stack, and then one copy in two is damaged.
	program := simcloud.Program{Queues: 3}
	elsewhere := counted{c.with("PLUNGE_RECORD_CACHE=false"), c.bucket}
	elsewhere.requests(program, upAtOnce...)
	require.Equal(t, copies, files(t, cache))
	whole := elsewhere.export()
	require.Equal(t, whole, c.export())
	damaged := 0
	for name, body := range files(t, cache) {
		if damaged++; damaged%2 == 0 {
			require.NoError(t, os.WriteFile(filepath.Join(cache, name), []byte(strings.ReplaceAll(body, "q", "x")), 0o600))
		}
	}
	require.Equal(t, whole, c.export())

	// With the preview and the refresh that are the default.
	change := func() []string {
		program.Edition++
		changed := c.requests(program, "up", "--yes")
		assert.Len(t, changed.writes(), 7)
		assert.Len(t, changed.reads(), 11)
		return changed.of(mems3.Read, mems3.List, mems3.Write, mems3.Delete)
	}
	alone := change()
	own, filesEach := c.bucket.Objects(""), len(c.bucket.Objects(".pulumi/stacks/"))
	for i := range 500 {
		// Their names begin with this stack's.
		for key, body := range own {
			c.bucket.Put(strings.Replace(key, "shop/dev", fmt.Sprint("shop/dev", []string{"", ".", "-"}[i%3], i), 1), body)
		}
	}
	require.Len(t, c.bucket.Objects(".pulumi/stacks/shop/dev"), 501*filesEach)
	assert.Equal(t, alone, change())
}

func TestAStepOfAChainTakesTwoRoundTrips(t *testing.T) {
	t.Parallel()
	c := newCounted(t)
	// Nothing of a chain goes on at once, so each request is at most one round trip.
	cost := func(steps int, up ...string) int {
		c.ok("destroy", "--yes")
		return len(c.requests(simcloud.Program{Queues: steps, Chain: true}, up...))
	}
	// The first create in a store also writes its ID.
	cost(1, upAtOnce...)
	short := cost(5, upAtOnce...)
	assert.Equal(t, 2*20, cost(25, upAtOnce...)-short)
	// A preview of creates adds one request, however many they are: it lists the objects that the stack has let go of.
	assert.Equal(t, 2*20+1, cost(25, "up", "--yes")-short)

	// An adoption writes a chain's records one after another, which is long enough to show.
	c.ok("stack", "eject", "--yes")
	c.bucket.SetDelay(50 * time.Millisecond)
	screen := c.terminal("stack", "adopt", "--yes").wait().exits(0).all()
	assert.Regexp(t, `plunge: writing records: \d+ of 28\r\x1b\[K`, screen)
}

func TestARefreshOfLargeResourcesWritesNothing(t *testing.T) {
	t.Parallel()
	c := newCounted(t)
	program := simcloud.Program{Queues: 10, Padding: 60_000}
	c.requests(program, upAtOnce...)
	refreshed := c.requests(program, "refresh", "--yes")
	assert.Empty(t, refreshed.writes())
	assert.Len(t, refreshed.reads(), 8, "none of a resource's record")
}
