package run

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestTheWorkerRunsTasksInTheOrderInWhichTheyArrive(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var w worker
		var ran []int
		release, returned := make(chan struct{}), make(chan int, 5)
		for i := range cap(returned) {
			go func() {
				w.do(func() {
					if i == 0 {
						<-release
					}
					ran = append(ran, i)
				})
				returned <- i
			}()
			synctest.Wait()
		}
		require.Empty(t, ran, "no task overtakes one that is running")
		require.Empty(t, returned, "each caller waits for its task")

		close(release)
		synctest.Wait()
		require.Equal(t, []int{0, 1, 2, 3, 4}, ran)
		require.Len(t, returned, 5)
	})
}

// The queue empties and fills many times here. synctest also fails the test if the worker leaves a goroutine behind.
func TestTheWorkerRunsEachTaskOnceWhenCallersRace(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var w worker
		var callers sync.WaitGroup
		count := 0
		for range 8 {
			callers.Go(func() {
				for range 200 {
					w.do(func() { count++ })
				}
			})
		}
		callers.Wait()
		require.Equal(t, 8*200, count)
	})
}

func panickingTask() { panic("the task broke") }

func TestATasksPanicGoesToItsCallerAndTheWorkerGoesOn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var w worker
		var cause any
		nextRan, release := false, make(chan struct{})
		go func() {
			defer func() { cause = recover() }()
			w.do(func() {
				<-release
				panickingTask()
			})
		}()
		synctest.Wait()
		go w.do(func() { nextRan = true })
		synctest.Wait()

		close(release)
		synctest.Wait()
		require.Contains(t, cause, "the task broke")
		require.Contains(t, cause, "run.panickingTask", "the stack shows where the task panicked")
		require.True(t, nextRan)
	})
}
