package owners

import (
	"errors"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

var (
	takesTags    = describing(markers.Type{Placement: markers.AWSTags})
	takesNoTags  = describing(markers.Type{WhyNot: "the type has no tags argument"})
	neverMarked  = describing(markers.Type{WhyNot: "the cloud copies the type's tags to other objects", IgnoresMarkers: true})
	updatesMore  = describing(markers.Type{Placement: markers.Placement{Property: "tags", Resubmits: true}})
	brokenSchema = Describe(func() (markers.Type, error) { return markers.Type{}, errors.New("no schema") })
)

func describing(described markers.Type) Describe {
	return func() (markers.Type, error) { return described, nil }
}

func TestACheckedRecordSaysWithoutTheProviderWhetherMarkersAreNeeded(t *testing.T) {
	providerNotMarked := records.Ownership{By: records.ByRecord, Why: WhyNoFamily, Unchecked: true}
	for name, c := range map[string]struct {
		rules     Rules
		urn       resource.URN
		ownership records.Ownership
		want      bool
	}{
		"marked":                              {dev, orders, byMarker, false},
		"awaiting its markers":                {dev, orders, *AwaitingUpdate(), false},
		"its markers dropped":                 {dev, orders, *MarkersNotKept(), false},
		"marked, by a release that knew more": {dev, noFamily, byMarker, false},
		"marked, but the user lists its type": {queuesListed, orders, byMarker, true},
		"found to take no tags":               {dev, orders, byRecord, true},
		"of a provider that is not marked":    {dev, noFamily, adopted, true},
		"made before its provider was marked": {dev, orders, providerNotMarked, true},
	} {
		t.Run(name, func(t *testing.T) {
			describe := func() (markers.Type, error) {
				t.Error("the provider was asked")
				return markers.Type{}, nil
			}
			require.Equal(t, c.want, c.rules.IsRecordOwned(stateOf(c.urn, nil), c.ownership, describe))
		})
	}
}

func TestAnUncheckedObjectNeedsMarkersUnlessItCannotHaveThem(t *testing.T) {
	onceListed, _ := queuesListed.Classify(stateOf(orders, nil))
	tooLong := orders + resource.URN(strings.Repeat("x", 4*256))
	for name, c := range map[string]struct {
		urn       resource.URN
		ownership records.Ownership
		describe  Describe
		want      bool
	}{
		"its type takes tags":                   {orders, adopted, takesTags, false},
		"its type takes none":                   {orders, adopted, takesNoTags, true},
		"its URN is too long":                   {tooLong, adopted, takesTags, true},
		"there is no provider to ask":           {orders, adopted, nil, false},
		"the schema is unreadable":              {orders, adopted, brokenSchema, false},
		"the schema was unreadable, and is":     {orders, *WithoutSchema(), brokenSchema, true},
		"the schema was unreadable, and is not": {orders, *WithoutSchema(), takesTags, false},
		"its type is listed no longer":          {orders, onceListed, takesTags, false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, dev.IsRecordOwned(stateOf(c.urn, nil), c.ownership, c.describe))
		})
	}
}

func TestOnlyAnObjectThatCouldNotBeMarkedIsExcused(t *testing.T) {
	// Each case lists the live objects that are excused. All the others must not be.
	lives := map[string]func(*deletevet.Object){
		"unmarked":           func(*deletevet.Object) {},
		"another stack's":    func(o *deletevet.Object) { o.Markers = tagsFor(inProd, "here") },
		"another resource's": func(o *deletevet.Object) { o.Markers = tagsFor(oldName, "here") },
		"another store's":    func(o *deletevet.Object) { o.Markers = tagsFor(orders, "lost") },
		"unreadable":         func(o *deletevet.Object) { o.Unreadable = errors.New("denied") },
		// These two are not refused. An excuse would have the provider called for an object that is gone.
		"gone":    func(o *deletevet.Object) { o.Gone = true },
		"its own": func(o *deletevet.Object) { o.Markers = tagsFor(orders, "here") },
	}
	unmarked := []string{"unmarked"}
	allRefused := []string{"unmarked", "another stack's", "another resource's", "another store's", "unreadable"}
	for name, c := range map[string]struct {
		urn       resource.URN
		ownership records.Ownership
		describe  Describe
		want      []string
	}{
		"marked":                              {orders, byMarker, takesTags, nil},
		"adopted":                             {orders, adopted, takesTags, nil},
		"its markers dropped":                 {orders, *MarkersNotKept(), takesTags, unmarked},
		"awaiting an update":                  {orders, *AwaitingUpdate(), updatesMore, unmarked},
		"adopted, and its update does more":   {orders, adopted, updatesMore, unmarked},
		"marked, and its update does more":    {orders, byMarker, updatesMore, nil},
		"of a type that is never marked":      {orders, byMarker, neverMarked, allRefused},
		"older than its type's tags":          {orders, byMarker, describing(markers.Type{Native: "aws_appautoscaling_target"}), allRefused},
		"marked, and its type has lost tags":  {orders, byMarker, takesNoTags, nil},
		"with an unreadable schema":           {orders, *AwaitingUpdate(), brokenSchema, nil},
		"with no provider to ask":             {orders, *AwaitingUpdate(), nil, nil},
		"marked, by a release that knew more": {noFamily, byMarker, neverMarked, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var excused []string
			for live, read := range lives {
				if IsExcused(stateOf(c.urn, nil), c.ownership, with(dev.Expect(c.ownership, orders), read), c.describe) {
					excused = append(excused, live)
				}
			}
			require.ElementsMatch(t, c.want, excused)
		})
	}
}
