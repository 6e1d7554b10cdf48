package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/storetest"
)

// memory is a service with short pages, every other one of them empty.
type memory struct {
	*memstore.Store
	// before, if set, comes before each request.
	before func(context.Context) error
	// ignoresDeleteCondition makes it MinIO.
	ignoresDeleteCondition bool
	requests               atomic.Int64
}

func (m *memory) enter(ctx context.Context) error {
	if m.requests.Add(1); m.before != nil {
		return m.before(ctx)
	}
	return nil
}

func (m *memory) Get(ctx context.Context, key string) (stores.Object, error) {
	if err := m.enter(ctx); err != nil {
		return stores.Object{}, err
	}
	return m.Store.Get(ctx, key)
}

func (m *memory) Put(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	if err := m.enter(ctx); err != nil {
		return "", err
	}
	if seen == "" {
		return m.Create(ctx, key, body)
	}
	return m.Update(ctx, key, body, seen)
}

func (m *memory) Delete(ctx context.Context, key string, seen stores.Version) error {
	if seen != "" && !m.ignoresDeleteCondition {
		return m.Store.Delete(ctx, key, seen)
	}
	now, _ := m.Store.Get(ctx, key)
	_ = m.Store.Delete(ctx, key, now.Version)
	return nil
}

func (m *memory) Page(ctx context.Context, prefix, token string) (page Page, err error) {
	const size = 100
	if token != "" && token[0] == '-' {
		return Page{Next: token[1:]}, nil
	}
	entries, err := m.List(ctx, prefix)
	start, _ := strconv.Atoi(token)
	if entries = entries[min(start, len(entries)):]; len(entries) > size {
		entries, page.Next = entries[:size], fmt.Sprint("-", start+size)
	}
	for _, entry := range entries {
		object, _ := m.Store.Get(ctx, entry.Key)
		page.Entries = append(page.Entries, Listed{Entry: entry, Size: int64(len(object.Body))})
	}
	return page, err
}

func over(m *memory) *Store {
	m.Store = memstore.New()
	return New(&Bucket{Service: m, Custom: m.ignoresDeleteCondition},
		Options{Root: "root/", Patience: time.Minute, Probes: "probes/", Use: func(string) Use { return Reused }})
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Store { return over(&memory{}) })
}

func TestContractWithNoConditionalDelete(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Store { return over(&memory{ignoresDeleteCondition: true}) })
}

var errDown = Classify(http.StatusServiceUnavailable, "down")

func TestALostReplyIsToldFromAnotherWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &memory{}
		s := over(m)
		loseNextReply := func(then func()) {
			m.AroundWrite = func(_ string, apply func() error) error {
				m.AroundWrite = nil
				require.NoError(t, apply())
				then()
				return errDown
			}
		}
		loseNextReply(func() {})
		version, err := s.Create(t.Context(), "key", []byte("ours"))
		require.NoError(t, err)

		loseNextReply(func() {
			now, _ := m.Store.Get(t.Context(), "root/key")
			_, _ = m.Update(t.Context(), "root/key", []byte("theirs"), now.Version)
		})
		_, err = s.Update(t.Context(), "key", []byte("ours again"), version)
		require.ErrorIs(t, err, stores.ErrOvertaken)
		require.NotErrorIs(t, err, stores.ErrConflict, "a conflict promises that nothing landed")
	})
}

func TestAThrottledKeyIsLeftAloneForASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last time.Time
		m := &memory{before: func(context.Context) error {
			defer func() { last = time.Now() }()
			if time.Since(last) < time.Second {
				return Classify(http.StatusTooManyRequests, "one write a second")
			}
			return nil
		}}
		s := over(m)
		version, err := s.Create(t.Context(), "key", []byte("claim"))
		require.NoError(t, err)
		_, err = s.Update(t.Context(), "key", []byte("result"), version)
		require.NoError(t, err)
		require.EqualValues(t, 3, m.requests.Load())
	})
}

func TestAnOutageIsWaitedForOnce(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"errors": func(context.Context) error { return errDown },
		"silence": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &memory{before: fail}
				s, began := over(m), time.Now()
				for i := range 100 {
					_, err := s.Create(t.Context(), strconv.Itoa(i), nil)
					require.ErrorIs(t, err, ErrUnavailable)
				}
				require.WithinRange(t, time.Now(), began.Add(time.Minute), began.Add(80*time.Second))

				m.before = nil
				time.Sleep(coolOff)
				_, err := s.Create(t.Context(), "back", nil)
				require.NoError(t, err)
			})
		})
	}
}

func TestAnOutageThatWasAbandonedDoesNotCountAgainstTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backAt := time.Now().Add(time.Hour + 5*time.Second)
		s := over(&memory{before: func(context.Context) error {
			if time.Now().Before(backAt) {
				return errDown
			}
			return nil
		}})
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := s.Create(brief, "key", nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		time.Sleep(time.Hour)
		_, err = s.Create(t.Context(), "key", nil)
		require.NoError(t, err)
	})
}

func TestWhatIsNotWorthWaitingFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := over(&memory{before: func(context.Context) error { return errDown }}).Get(t.Context(), "key")
		require.ErrorIs(t, err, ErrUnavailable)
		require.Less(t, time.Since(began), 10*time.Second, "a store that has never answered")

		for _, final := range []error{Classify(http.StatusForbidden, ""), Classify(http.StatusNotImplemented, ""), Unanswered(errors.New("bad input"))} {
			m := &memory{before: func(context.Context) error { return final }}
			_, err = over(m).Create(t.Context(), "key", nil)
			require.ErrorIs(t, err, final)
			require.EqualValues(t, 1, m.requests.Load())
		}
	})
}

func TestReadPages(t *testing.T) {
	errBroken := errors.New("broken")
	for name, c := range map[string]struct {
		// next maps each token to the one that its page gives. A page that is missing fails.
		next map[string]string
		want []string
		err  error
	}{
		"one page":            {next: map[string]string{"": ""}, want: []string{""}},
		"three pages":         {next: map[string]string{"": "b", "b": "c", "c": ""}, want: []string{"", "b", "c"}},
		"a page that fails":   {next: map[string]string{"": "b"}, err: errBroken},
		"a page that repeats": {next: map[string]string{"": "b", "b": "b"}, err: errSamePage},
	} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			got, err := readPages(t.Context(), &retrier{patience: time.Minute}, func(_ context.Context, token string) ([]string, string, error) {
				next, found := c.next[token]
				if tries++; tries%2 == 1 {
					return []string{"half a page"}, next, errDown
				} else if !found {
					return nil, "", errBroken
				}
				return []string{token}, next, nil
			})
			require.ErrorIs(t, err, c.err, name)
			require.Equal(t, c.want, got, name)
		})
	}
}

func TestALongOutageIsAnnouncedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notices []string
		tries := &retrier{patience: time.Minute, answered: true}
		tries.notify = func(text string) {
			require.NoError(t, tries.coolingOff(), "other calls can go on meanwhile")
			notices = append(notices, text)
		}
		require.ErrorIs(t, tries.do(t.Context(), func(context.Context) error { return errDown }), ErrUnavailable)
		require.Equal(t, []string{"the store is unavailable: 503 down; trying again for up to 1m0s"}, notices)
	})
}
