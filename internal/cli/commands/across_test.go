package commands

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// The clock is the test's own, on which each stack takes a second.
func TestFiveHundredStacksAreTakenSeveralAtATime(t *testing.T) {
	var names []records.Stack
	for i := range 500 {
		names = append(names, records.Stack{Project: "shop", Name: fmt.Sprint(i)})
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		results, failures := eachStack(t.Context(), agent.Job{}, "auditing stacks", auditsAtOnce, names, func(name records.Stack) (records.Stack, error) {
			if time.Sleep(time.Second); name == names[0] {
				return name, errors.New("damaged")
			}
			return name, nil
		})
		require.Equal(t, 125*time.Second, time.Since(start))
		require.Equal(t, names[1:], results)
		require.Equal(t, []report.Failure{{Stack: "shop/0", Error: "damaged"}}, failures)
	})
}
