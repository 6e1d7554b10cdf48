package storeio_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
)

func TestFirstError(t *testing.T) {
	about := func(name refusal.Name, subjects ...string) error {
		refused := refusal.New(name, "refused")
		for _, subject := range subjects {
			refused.About(subject)
		}
		return refused
	}
	plain, repeated := errors.New("plain"), about(refusal.StackHeld, "a")
	for name, test := range map[string]struct {
		errs []error
		want error
	}{
		"none":                {[]error{nil, nil}, nil},
		"a plain error first": {[]error{nil, plain, about(refusal.DamagedRecord, "a")}, plain},
		"one refusal twice":   {[]error{repeated, repeated}, about(refusal.StackHeld, "a")},
		"refusals of two names": {
			[]error{about(refusal.DamagedRecord, "a"), about(refusal.StackHeld, "b"), plain, about(refusal.DamagedRecord, "c")},
			about(refusal.DamagedRecord, "a", "c"),
		},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, storeio.FirstError(test.errs)) })
	}
}
