package survey

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/internal/listers"
)

func run(t *testing.T, look func(*Survey)) listers.Listing {
	return Run(t.Context(), listers.Request{Stack: "shop/dev"}, func(_ context.Context, s *Survey, _ struct{}) error {
		look(s)
		return nil
	})
}

func TestKeepsTheMarkersOfThisStacksObjects(t *testing.T) {
	listing := run(t, func(s *Survey) {
		for range 2 {
			s.AddObject("ours", map[string]string{"plunge-stack": "shop/dev", "plunge-urn-2": "b", "plunge-store": "s", "team": "c"})
		}
		s.AddObject("another's", map[string]string{"plunge-stack": "shop/Dev"})
		s.AddObject("unmarked", nil)
	})
	assert.Equal(t, []listers.Object{{Ref: "ours", Markers: map[string]string{"plunge-stack": "shop/dev", "plunge-urn-2": "b", "plunge-store": "s"}}}, listing.Objects)
}

func TestMergesAlikeGapsAndConcealsSecrets(t *testing.T) {
	listing := run(t, func(s *Survey) {
		s.AddError(&Denied{Permission: "p", Why: "a"}, "y")
		s.AddError(&Denied{Permission: "p", Why: "another text"}, "x", "y")
		s.AddError(&Denied{Permission: "q", Why: "b"}, "x")
		s.AddError(&Denied{Permission: "q", Why: "b"})
		s.AddError(&Denied{Permission: "q", Why: "b"}, "y")
		s.AddError(errors.New("c\n\thunter2"), "z")
		s.AddError(nil, "w")
		s.AddSecrets("", "hunter2")
	})
	assert.Equal(t, []listers.Gap{
		{Types: []string{"x", "y"}, Permission: "p", Why: "a"}, {Permission: "q", Why: "b"}, {Types: []string{"z"}, Why: "c [secret]"},
	}, listing.Gaps)
}

func TestGivesUpOnACallThatNeverEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := make(chan struct{})
		defer close(never)
		listing := run(t, func(s *Survey) {
			s.AddObject("early", map[string]string{"plunge-stack": "shop/dev"})
			<-never
		})
		assert.Len(t, listing.Objects, 1)
		assert.Equal(t, []listers.Gap{{Why: "the listing ran out of time"}}, listing.Gaps)
	})
}

func TestLooksNowhereWithSettingsThatItCannotRead(t *testing.T) {
	type settings struct{ Blocks List[StringMap] }
	for _, config := range []string{`{"other":"` + plugin.UnknownStringValue + `"}`, `{"blocks":"text"}`} {
		listing := Run(t.Context(), listers.Request{Config: []byte(config)}, func(context.Context, *Survey, settings) error {
			t.Error("looked, with", config)
			return nil
		})
		assert.Len(t, listing.Gaps, 1)
	}
}

func TestReadsEveryFormOfABlock(t *testing.T) {
	for _, form := range []string{`{"a":"b"}`, `[{"a":"b","c":null,"__defaults":[]}]`, `"{\"a\":\"b\"}"`, `"[{\"a\":\"b\"}]"`} {
		var blocks List[StringMap]
		assert.NoError(t, decode([]byte(form), &blocks))
		assert.Equal(t, List[StringMap]{{"a": "b"}}, blocks, form)
	}
}
