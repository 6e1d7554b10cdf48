package orphans

import (
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

func TestObjectsAreUnexplainedWhenMoreHaveAResourcesMarkersThanItAccountsFor(t *testing.T) {
	type urns = []resource.URN
	type stored = []*records.Record
	other := urnOf(vpcType, "other")
	escaped := resource.NewURN("dev", "shop", "my:index:Network", vpcType, "a+b (c)")
	long := urnOf(vpcType, strings.Repeat("n", 600))
	renamed := func(record *records.Record, from resource.URN) stored {
		record.Ownership.Formerly = urns{from}
		return stored{record}
	}
	imported := recordOf(urnOf(deploymentType, "api"), "1")
	imported.Ownership.ImportedAs = markersOf(t, web).URN()

	for name, c := range map[string]struct {
		// listed and want have, for each object, the URN that its markers name.
		listed, toCreate, want urns
		records                stored
	}{
		"no record":                                {listed: urns{mainVpc}, want: urns{mainVpc}},
		"one object and one state":                 {listed: urns{mainVpc}, records: stored{recordOf(mainVpc, "1")}},
		"another resource's record":                {listed: urns{mainVpc}, records: stored{recordOf(other, "1")}, want: urns{mainVpc}},
		"a record of the same name and other type": {listed: urns{mainVpc}, records: stored{recordOf(urnOf(widgetType, "main"), "1")}, want: urns{mainVpc}},
		"a record with no state":                   {listed: urns{mainVpc}, records: stored{recordOf(mainVpc)}, want: urns{mainVpc}},
		"a replaced object that is not yet gone":   {listed: urns{mainVpc, mainVpc}, records: stored{recordOf(mainVpc, "2", "1")}},
		"fewer objects than states":                {listed: urns{mainVpc}, records: stored{recordOf(mainVpc, "2", "1")}},
		"one too many keeps all of that resource's": {
			listed: urns{mainVpc, other, mainVpc}, records: stored{recordOf(mainVpc, "1"), recordOf(other, "2")}, want: urns{mainVpc, mainVpc},
		},
		"a create binds one":       {listed: urns{mainVpc, other}, toCreate: urns{mainVpc}, want: urns{other}},
		"a create cannot bind two": {listed: urns{mainVpc, mainVpc}, toCreate: urns{mainVpc}, want: urns{mainVpc, mainVpc}},

		"markers from before a rename":   {listed: urns{other}, records: renamed(recordOf(mainVpc, "1"), other)},
		"a digest from before an import": {listed: urns{web}, records: stored{imported}},
		"an import accounts for one":     {listed: urns{web, web}, records: stored{imported}, want: urns{web, web}},

		"a URN that needs escapes":      {listed: urns{escaped}, records: stored{recordOf(escaped, "1")}},
		"a URN that takes several tags": {listed: urns{long}, records: stored{recordOf(long, "1")}},
		"a digest with a record":        {listed: urns{web}, records: stored{recordOf(web, "1")}},
		"a digest with no record":       {listed: urns{web}, records: stored{recordOf(urnOf(deploymentType, "api"), "1")}, want: urns{web}},
		"a digest from before a rename": {listed: urns{web}, records: renamed(recordOf(urnOf(deploymentType, "api"), "1"), web)},
	} {
		t.Run(name, func(t *testing.T) {
			var candidates []Candidate
			for _, urn := range c.listed {
				candidates = append(candidates, Candidate{Object: listers.Object{Ref: string(urn), Markers: markersOf(t, urn)}})
			}
			given := slices.Clone(candidates)

			var got urns
			for _, candidate := range Unexplained(candidates, recorded.NewIndex(c.records), setOf(c.toCreate)) {
				got = append(got, resource.URN(candidate.Ref))
			}
			require.Equal(t, c.want, got)
			require.Equal(t, given, candidates, "the caller's list is left as it was")
		})
	}
}

func TestACandidateIsReadByTheURNInItsMarkersOrElseByTheTypesThatItsNameAllows(t *testing.T) {
	type urns = []resource.URN
	for name, c := range map[string]struct {
		pkg, ref string
		markedAs resource.URN
		want     urns
	}{
		"markers that spell out a URN":                  {"aws", vpcARN + "vpc-1", mainVpc, urns{mainVpc}},
		"another package's URN":                         {"aws-native", vpcARN + "vpc-1", mainVpc, nil},
		"a package whose name begins with this one's":   {"aws", vpcARN + "vpc-1", urnOf("aws-native:ec2:Vpc", "main"), nil},
		"a Kubernetes object":                           {"kubernetes", "apps/v1:Deployment default/web", web, urns{urnOf(deploymentType, "unrecorded")}},
		"a Google Cloud object that two types can hold": {"gcp", runRef, urnOf(runV2Type, "web"), urns{urnOf(runV1Type, "unrecorded"), urnOf(runV2Type, "unrecorded")}},
		"a Google Cloud object of no known type":        {"gcp", "//new.googleapis.com/projects/shop/things/a", urnOf(runV2Type, "web"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			p := newWorld(t).provider(c.pkg, "lister")
			p.loadCatalog()
			require.ElementsMatch(t, c.want, p.candidate(c.ref, c.markedAs).URNs(dev))
		})
	}
}

func TestAGoogleCloudObjectHasNoURNsUntilTheCatalogIsLoaded(t *testing.T) {
	gcp := newWorld(t).provider("gcp", "main")
	candidate := gcp.candidate(runRef, urnOf(runV2Type, "web"))
	require.Empty(t, candidate.URNs(dev))
	gcp.loadCatalog()
	require.NotEmpty(t, candidate.URNs(dev))
}

func TestAGuessHasTheTypesDescriptionAndTheIDsThatItsProviderReadsBy(t *testing.T) {
	aws := newWorld(t).aws
	for ref, ids := range map[string][]string{
		vpcARN + "vpc-1": {"vpc-1"},
		"arn:aws:ec2:us-west-2:111122223333:vpc/vpc-1":       {"vpc-1@us-west-2"},
		"arn:aws:ec2:eu-west-1:111122223333:subnet/subnet-1": nil,
	} {
		var guesses []Guess
		for guess, err := range aws.candidate(ref, mainVpc).Guesses(t.Context(), dev, nil, aws.connect) {
			require.NoError(t, err)
			guesses = append(guesses, guess)
		}
		require.Len(t, guesses, 1)
		require.Equal(t, []any{mainVpc, descriptions[vpcType], ids}, []any{guesses[0].URN, guesses[0].Described, guesses[0].IDs}, ref)
		require.Equal(t, ids == nil, guesses[0].Guesses == nil, "nothing is guessed for an object of another type")
	}
}

func TestNoGuessIsOfAnotherTypeThanTheRecordThatTheMarkersName(t *testing.T) {
	service := urnOf(runV2Type, "web")
	for name, c := range map[string]struct {
		pkg, ref  string
		markedAs  resource.URN
		hasRecord bool
		want      []string
	}{
		"no record allows every type":           {"gcp", runRef, service, false, []string{runV1Type, runV2Type}},
		"a record allows its own":               {"gcp", runRef, service, true, []string{runV2Type}},
		"a copy from an object of another type": {"gcp", runRef, urnOf(topicType, "news"), true, nil},
		"a copy from another Kubernetes kind":   {"kubernetes", "apps/v1:ReplicaSet default/web-1", web, true, nil},
		"the same kind at another API version": {
			"kubernetes", "apps/v1:Deployment default/web", urnOf("kubernetes:apps/v1beta2:Deployment", "web"), true, []string{deploymentType},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newWorld(t).provider(c.pkg, "main")
			p.loadCatalog()
			var named *records.Record
			if c.hasRecord {
				named = recordOf(c.markedAs, "1")
			}
			var got []string
			for guess, err := range p.candidate(c.ref, c.markedAs).Guesses(t.Context(), dev, named, p.connect) {
				require.NoError(t, err)
				got = append(got, string(guess.URN.Type()))
			}
			require.ElementsMatch(t, c.want, got)
		})
	}
}

func TestGuessesYieldsTheErrorOfAProviderThatCannotDescribeTheType(t *testing.T) {
	aws := newWorld(t).aws
	aws.catalogErr = errDenied
	var guesses []Guess
	for guess, err := range aws.candidate(vpcARN+"vpc-1", mainVpc).Guesses(t.Context(), dev, nil, aws.connect) {
		require.ErrorIs(t, err, errDenied)
		guesses = append(guesses, guess)
	}
	require.Equal(t, []Guess{{URN: mainVpc}}, guesses)
}
