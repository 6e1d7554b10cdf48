// Package storetest is the conformance suite that every [stores.Store] must pass. A store is where plunge keeps the
// state of stacks, such as a directory or a bucket. Above all, the suite checks that no writer can overwrite or delete
// a change that it has not read, even when writers race.
//
// It uses only the Store interface, and must not know of any one kind of store.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/stores"
)

// Run checks that a store behaves as [stores.Store] documents, in subtests that run one at a time and in no fixed order.
// Each subtest calls open with its own t, and open must return an empty store. Run leaves behind the keys that it
// writes, so any cleanup is up to open.
func Run(t *testing.T, open func(t *testing.T) stores.Store) {
	for name, check := range map[string]func(*testing.T, stores.Store){
		"Create":          testCreate,
		"Update":          testUpdate,
		"Delete":          testDelete,
		"Bodies":          testBodies,
		"AwkwardKeys":     testAwkwardKeys,
		"InvalidKeys":     testInvalidKeys,
		"List":            testList,
		"LongList":        testLongList,
		"RacingCreates":   testRacingCreates,
		"RacingUpdates":   testRacingUpdates,
		"UpdateOrDelete":  testUpdateAgainstDelete,
		"SiblingsChurn":   testSiblingsChurn,
		"CanceledContext": testCanceledContext,
	} {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
}

// racers is the number of goroutines that write at once in a race.
const racers = 8

// rounds yields 0, 1, 2 and so on, for a test that repeats a race because one try may miss a fault. It yields at least
// three rounds and at most twenty. In between it stops once three seconds have passed, since some stores are slow when
// writers contend for a key.
func rounds(yield func(int) bool) {
	began := time.Now()
	for round := 0; round < 20 && (round < 3 || time.Since(began) < 3*time.Second) && yield(round); round++ {
		continue
	}
}

func create(t *testing.T, s stores.Store, key, body string) stores.Version {
	t.Helper()
	version, err := s.Create(t.Context(), key, []byte(body))
	require.NoError(t, err)
	require.NotEmpty(t, version)
	return version
}

func requireHolds(t *testing.T, s stores.Store, key, body string) stores.Version {
	t.Helper()
	object, err := s.Get(t.Context(), key)
	require.NoError(t, err)
	require.Equal(t, body, string(object.Body))
	return object.Version
}

func keys(t *testing.T, s stores.Store, prefix string) []string {
	t.Helper()
	entries, err := s.List(t.Context(), prefix)
	require.NoError(t, err)
	var found []string
	for _, entry := range entries {
		found = append(found, entry.Key)
	}
	return found
}

// race calls write in one goroutine for each racer, waits for them all, and returns the numbers of the racers whose
// call returned nil. Any error other than [stores.ErrConflict] fails the test.
func race(t *testing.T, write func(racer int) error) (winners []int) {
	t.Helper()
	errs := make([]error, racers)
	var wg sync.WaitGroup
	for racer := range racers {
		wg.Go(func() { errs[racer] = write(racer) })
	}
	wg.Wait()
	for racer, err := range errs {
		if err == nil {
			winners = append(winners, racer)
		} else {
			require.ErrorIs(t, err, stores.ErrConflict)
		}
	}
	return winners
}

func testCreate(t *testing.T, s stores.Store) {
	_, err := s.Get(t.Context(), "a/b")
	require.ErrorIs(t, err, stores.ErrNotFound)
	version := create(t, s, "a/b", "first")
	_, err = s.Create(t.Context(), "a/b", []byte("second"))
	require.ErrorIs(t, err, stores.ErrConflict)
	require.Equal(t, version, requireHolds(t, s, "a/b", "first"))
}

func testUpdate(t *testing.T, s stores.Store) {
	first := create(t, s, "k", "first")
	second, err := s.Update(t.Context(), "k", []byte("second"), first)
	require.NoError(t, err)
	require.NotEqual(t, first, second)
	for _, seen := range []stores.Version{first, ""} {
		_, err = s.Update(t.Context(), "k", []byte("third"), seen)
		require.ErrorIs(t, err, stores.ErrConflict)
	}
	require.Equal(t, second, requireHolds(t, s, "k", "second"))

	_, err = s.Update(t.Context(), "absent", []byte("x"), first)
	require.ErrorIs(t, err, stores.ErrConflict)
	require.Equal(t, []string{"k"}, keys(t, s, ""))
}

func testDelete(t *testing.T, s stores.Store) {
	first := create(t, s, "d/k", "first")
	second, err := s.Update(t.Context(), "d/k", []byte("second"), first)
	require.NoError(t, err)
	require.ErrorIs(t, s.Delete(t.Context(), "d/k", first), stores.ErrConflict)
	require.ErrorIs(t, s.Delete(t.Context(), "d/k", ""), stores.ErrConflict)
	requireHolds(t, s, "d/k", "second")

	require.NoError(t, s.Delete(t.Context(), "d/k", second))
	_, err = s.Get(t.Context(), "d/k")
	require.ErrorIs(t, err, stores.ErrNotFound)
	require.ErrorIs(t, s.Delete(t.Context(), "d/k", second), stores.ErrConflict)
	require.Empty(t, keys(t, s, ""))

	create(t, s, "d/k", "third")
	require.ErrorIs(t, s.Delete(t.Context(), "d/k", second), stores.ErrConflict)
}

func testBodies(t *testing.T, s stores.Store) {
	for i, body := range []string{"", "\x00\xff\r\n", string(bytes.Repeat([]byte("0123456789abcdef"), 1<<15))} {
		create(t, s, strconv.Itoa(i), body)
		requireHolds(t, s, strconv.Itoa(i), body)
	}
}

func testAwkwardKeys(t *testing.T, s stores.Store) {
	awkward := []string{
		"k/with space", "k/ünï-日本", "k/%2F", "k/a+b=c&d?e#f", "k/$'\"*[0]", "k/.hidden", "k/..x", "k/-rf",
		"k/" + strings.Repeat("n", 200), "k/1/2/3/4/5/6/7/8/9",
	}
	for _, key := range awkward {
		create(t, s, key, key)
	}
	for _, key := range awkward {
		requireHolds(t, s, key, key)
	}
	require.Equal(t, slices.Sorted(slices.Values(awkward)), keys(t, s, "k/"))
}

func testInvalidKeys(t *testing.T, s stores.Store) {
	for _, key := range []string{"", ".", "..", "../out", "a/../b", "/abs", "a//b", "a/"} {
		_, err := s.Create(t.Context(), key, []byte("x"))
		require.Error(t, err, "key %q", key)
		require.NotErrorIs(t, err, stores.ErrConflict, "key %q", key)
	}
	require.Empty(t, keys(t, s, ""))
}

func testList(t *testing.T, s stores.Store) {
	versions := map[string]stores.Version{}
	for _, key := range []string{"p/dev/b", "p/dev2/a", "p/dev/a/x", "p/dev-x", "q"} {
		versions[key] = create(t, s, key, key)
	}
	require.Equal(t, []string{"p/dev/a/x", "p/dev/b"}, keys(t, s, "p/dev/"))
	require.Equal(t, []string{"p/dev-x", "p/dev/a/x", "p/dev/b", "p/dev2/a"}, keys(t, s, "p/dev"))
	require.Empty(t, keys(t, s, "none/"))
	entries, err := s.List(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, entries, len(versions))
	for _, entry := range entries {
		// A store may leave versions out of its listing, but one that it gives must be right.
		require.Contains(t, []stores.Version{"", versions[entry.Key]}, entry.Version)
	}
}

// testLongList checks that List reads every page. It creates more than the 1,000 keys that S3 or Cloud Storage returns
// in one page.
func testLongList(t *testing.T, s stores.Store) {
	const each = 130
	winners := race(t, func(racer int) error {
		for i := range each {
			if _, err := s.Create(t.Context(), fmt.Sprintf("many/%d-%d", racer, i), []byte("x")); err != nil {
				return err
			}
		}
		return nil
	})
	require.Len(t, winners, racers)
	require.Len(t, keys(t, s, "many/"), racers*each)
}

func testRacingCreates(t *testing.T, s stores.Store) {
	for round := range rounds {
		key := fmt.Sprintf("%d/k", round)
		winners := race(t, func(racer int) error {
			_, err := s.Create(t.Context(), key, []byte(strconv.Itoa(racer)))
			return err
		})
		require.Len(t, winners, 1)
		requireHolds(t, s, key, strconv.Itoa(winners[0]))
	}
}

func testRacingUpdates(t *testing.T, s stores.Store) {
	const each = 10
	create(t, s, "counter", "0")
	require.Len(t, race(t, func(int) error { return Increment(t.Context(), s, "counter", each) }), racers)
	requireHolds(t, s, "counter", strconv.Itoa(racers*each))
}

// Increment adds one to the decimal number that key already holds, n times, by reading and updating. After
// [stores.ErrConflict] it reads and tries again, without limit; it returns any other error.
// A store's own tests can run it from several processes at once, to check that no increment is lost.
func Increment(ctx context.Context, s stores.Store, key string, n int) error {
	for n > 0 {
		object, err := s.Get(ctx, key)
		if err != nil {
			return err
		}
		count, err := strconv.Atoi(string(object.Body))
		if err != nil {
			return err
		}
		_, err = s.Update(ctx, key, []byte(strconv.Itoa(count+1)), object.Version)
		if err == nil {
			n--
		} else if !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
	return nil
}

func testUpdateAgainstDelete(t *testing.T, s stores.Store) {
	for round := range rounds {
		key := strconv.Itoa(round)
		seen := create(t, s, key, "start")
		winners := race(t, func(racer int) error {
			if racer%2 == 0 {
				return s.Delete(t.Context(), key, seen)
			}
			_, err := s.Update(t.Context(), key, []byte(strconv.Itoa(racer)), seen)
			return err
		})
		require.Len(t, winners, 1)
		_, err := s.Get(t.Context(), key)
		require.Equal(t, winners[0]%2 == 0, errors.Is(err, stores.ErrNotFound))
	}
}

// testSiblingsChurn checks that writes to different keys under one prefix disturb neither each other nor a listing. A
// store that keeps keys as files may remove a directory when it becomes empty, just as another call is about to use it.
func testSiblingsChurn(t *testing.T, s stores.Store) {
	winners := race(t, func(racer int) error {
		key := fmt.Sprintf("a/b/c/%d", racer)
		for range 20 {
			version, err := s.Create(t.Context(), key, []byte("x"))
			if err != nil {
				return err
			}
			if _, err := s.List(t.Context(), "a/"); err != nil {
				return err
			}
			if err := s.Delete(t.Context(), key, version); err != nil {
				return err
			}
		}
		return nil
	})
	require.Len(t, winners, racers)
}

func testCanceledContext(t *testing.T, s stores.Store) {
	version := create(t, s, "k", "kept")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, getErr := s.Get(ctx, "k")
	_, createErr := s.Create(ctx, "new", nil)
	_, updateErr := s.Update(ctx, "k", nil, version)
	_, listErr := s.List(ctx, "")
	for _, err := range []error{getErr, createErr, updateErr, listErr, s.Delete(ctx, "k", version)} {
		assert.ErrorIs(t, err, context.Canceled)
	}
	requireHolds(t, s, "k", "kept")
	require.Equal(t, []string{"k"}, keys(t, s, ""))
}
