package stacks_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

func TestAStackThatIsNotServedIsNeitherListedNorTouched(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy(queue("a"))
		require.NoError(t, w.backend.Publish(w.ctx, prod, nil, &records.Snapshot{}))
		w.serves = func(name records.Stack) bool { return name == prod }
		store := w.command()
		listed, err := store.List(w.ctx, "")
		require.NoError(t, err)
		require.Equal(t, []records.Stack{prod}, listed)
		_, err = store.Open(w.ctx, prod)
		require.NoError(t, err)

		w.before = func(request storeio.Request) error {
			t.Errorf("the store was sent %v", request)
			return nil
		}
		errorOf := func(_ any, err error) error { return err }
		for _, err := range []error{
			errorOf(store.Open(w.ctx, dev)),
			errorOf(store.OpenForUpdate(w.ctx, dev)),
			errorOf(store.OpenToInspect(w.ctx, dev)),
			errorOf(store.OpenWithHeader(w.ctx, &stacks.Header{Name: dev})),
			errorOf(store.Describe(w.ctx, dev)),
			errorOf(store.ReadRecord(w.ctx, dev, records.KindSecrets, "")),
			errorOf(store.Backend.Records().Create(w.ctx, dev.Key(records.KindReleased, "a queue"), []byte("{}"))),
			errorOf(store.Backend.Records().List(w.ctx, dev.RunsPrefix())),
			store.SetTags(w.ctx, dev, stacks.Tags{"team": "a"}),
		} {
			requireRefusal(t, refusal.StackNotAllowed, err)
		}
	})
}

func TestTheStoresIDIsWrittenOnlyWhenItIsKeptAndThenSurvivesAMove(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		store, derived := w.command(), w.backend.LocationID()
		require.Empty(t, store.ID())
		require.NoError(t, store.LoadID(w.ctx))
		require.Equal(t, derived, store.Owners(dev).StoreID)
		require.Equal(t, protocol.StoreStamp{Location: derived}, store.Stamp())
		require.Zero(t, w.files.Writes())

		require.NoError(t, store.SaveID(w.ctx))
		require.JSONEq(t, `{"format": 1, "id": "`+derived+`"}`, w.contents("")[identityKey])

		w.backend = diy.New(w.files).WithLocation("elsewhere")
		moved := w.command()
		require.NoError(t, moved.SaveID(w.ctx))
		require.Equal(t, protocol.StoreStamp{ID: derived, Location: w.backend.LocationID()}, moved.Stamp())
		require.Equal(t, 1, w.files.Writes())
	})
}

func TestTheIDThatAnotherRunStoredFirstWins(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		store := w.command()
		require.NoError(t, store.LoadID(w.ctx))
		w.put(identityKey, `{"format": 1, "id": "0123456789ab"}`)
		require.NoError(t, store.SaveID(w.ctx))
		require.Equal(t, "0123456789ab", store.ID())
	})
}

func TestCallersShareARequestForTheIDButNotItsFailure(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		var requests atomic.Int32
		answer := make(chan struct{})
		w.before = func(storeio.Request) error {
			requests.Add(1)
			<-answer
			return nil
		}
		store, first, others := w.command(), make(chan error, 1), make(chan error, 3)
		cancellable, cancel := context.WithCancel(w.ctx)
		go func() { first <- store.LoadID(cancellable) }()
		synctest.Wait()
		for range cap(others) {
			go func() { others <- store.LoadID(w.ctx) }()
		}
		synctest.Wait()
		cancel()
		close(answer)
		require.ErrorIs(t, <-first, context.Canceled)
		for range cap(others) {
			require.NoError(t, <-others)
		}
		require.EqualValues(t, 2, requests.Load(), "the cancelled request, and one for all the others")
		require.Equal(t, w.backend.LocationID(), store.ID())
	})
}
