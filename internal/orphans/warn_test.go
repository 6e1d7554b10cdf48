package orphans

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/records"
)

func TestAnOrphansWarningHasTheCommandsThatImportAndFreeIt(t *testing.T) {
	w := newWorld(t)
	w.aws.vpc("vpc-1", mainVpc)

	require.Equal(t, []string{"vpc-1"}, w.warn())
	require.Len(t, w.warnings(), 1)
	warning := w.warnings()[0]
	require.Contains(t, warning, markersOf(t, mainVpc).String())
	require.Regexp(t, `to import: plunge import .* aws:ec2/vpc:Vpc main vpc-1\n`, warning)
	require.Regexp(t, `to unmark: +plunge release .*'`+string(mainVpc)+`' --id 'vpc-1'`, warning)
	require.NotContains(t, warning, "--provider")
}

func TestAnObjectIsReadThroughTheProviderThatListedItAndTheAdviceNamesThat(t *testing.T) {
	w := newWorld(t)
	west := w.provider("aws", "west")
	west.vpc("vpc-1", mainVpc)

	require.Equal(t, []string{"vpc-1"}, w.warn())
	require.Contains(t, w.warnings()[0], "--provider '"+string(west.instance.URN())+"'")
	require.Empty(t, w.aws.processes)
}

func TestAListedObjectIsAnOrphanOnlyIfItsReadShowsThisStacksMarkers(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*world)
		isOrphan bool
	}{
		"it has this store's marker too":  {func(w *world) { w.aws.put("vpc-1", markersOf(w.t, mainVpc).WithStore(w.store.ID())) }, true},
		"it has another resource's now":   {func(w *world) { w.aws.put("vpc-1", markersOf(w.t, urnOf(vpcType, "other"))) }, true},
		"it has been deleted":             {func(w *world) { delete(w.aws.objects, "vpc-1") }, false},
		"its read has markers, and no ID": {func(w *world) { w.aws.objects["vpc-1"].Id = "" }, false},
		"its markers have been taken off": {func(w *world) { w.aws.put("vpc-1", nil) }, false},
		"another stack has taken it":      {func(w *world) { w.aws.put("vpc-1", markersOf(w.t, inProd(mainVpc))) }, false},
		"another store has taken it":      {func(w *world) { w.aws.put("vpc-1", markersOf(w.t, mainVpc).WithStore(otherStore)) }, false},
		"it cannot be read":               {func(w *world) { w.aws.readErrors["vpc-1"] = errDenied }, false},
		"its provider does not start":     {func(w *world) { w.aws.startErr = errDenied }, false},
		"its type cannot be described":    {func(w *world) { w.aws.catalogErr = errDenied }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.aws.vpc("vpc-1", mainVpc)
			c.change(w)
			require.Equal(t, c.isOrphan, len(w.warn()) > 0)
		})
	}
}

func TestAnObjectThatIsAccountedForIsNoOrphanAndIsNotRead(t *testing.T) {
	for name, account := range map[string]func(*world){
		"it has a record":             func(w *world) { w.beginWith(recordOf(mainVpc, "vpc-1")) },
		"this update has recorded it": func(w *world) { w.endWith(recordOf(mainVpc, "vpc-1")) },
		"this update has deleted it":  func(w *world) { w.update.Start = recorded.NewIndex([]*records.Record{recordOf(mainVpc, "vpc-1")}) },
		"another run has recorded it": func(w *world) { w.storeRecords(recordOf(mainVpc, "vpc-1")) },
		"another resource holds it":   func(w *world) { w.beginWith(recordOf(urnOf(vpcType, "other"), "vpc-1")) },
		"it was retained":             func(w *world) { w.release(released.Object{MarkedAs: mainVpc, ID: "vpc-1"}) },
		"it moved to another stack":   func(w *world) { w.release(released.Object{MarkedAs: mainVpc, ID: "vpc-1", MovedTo: inProd(mainVpc)}) },
		"it is another store's":       func(w *world) { w.aws.listed[0].Markers = markersOf(w.t, mainVpc).WithStore(otherStore) },
		"its type is never marked":    func(w *world) { w.aws.listed[0].Markers = markersOf(w.t, urnOf(defaultVpcType, "main")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.aws.vpc("vpc-1", mainVpc)
			account(w)
			require.Empty(t, w.warn())
			require.Empty(t, w.aws.reads)
		})
	}
}

func TestAnImportedObjectThatStillHasAnotherResourcesMarkersIsNoOrphan(t *testing.T) {
	w := newWorld(t)
	imported := recordOf(urnOf(vpcType, "imported"), "vpc-1")
	imported.Ownership.ImportedAs = markersOf(t, mainVpc).URN()
	w.beginWith(imported)
	w.aws.vpc("vpc-1", mainVpc)
	require.Empty(t, w.warn())
}

func TestAnObjectThatTheUpdateWillBindIsNoOrphanInThePreview(t *testing.T) {
	w := newWorld(t)
	w.aws.vpc("vpc-1", mainVpc)
	w.aws.vpc("vpc-2", urnOf(vpcType, "other"))
	require.Equal(t, []string{"vpc-2"}, w.warn(mainVpc))
}

func TestOfTheObjectsWithOneResourcesMarkersOnlyTheUnrecordedAreOrphans(t *testing.T) {
	w := newWorld(t)
	w.beginWith(recordOf(mainVpc, "vpc-2", "vpc-3"))
	w.release(released.Object{MarkedAs: mainVpc, ID: "vpc-4"})
	for _, id := range []string{"vpc-1", "vpc-2", "vpc-3", "vpc-4", "vpc-5"} {
		w.aws.vpc(id, mainVpc)
	}
	require.ElementsMatch(t, []string{"vpc-1", "vpc-5"}, w.warn())
}

func TestAnObjectIsJudgedByTheIDThatItsProviderAnswersWith(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   []string
	}{
		"nothing has that ID":   {func(*world) {}, []string{"answered"}},
		"a record has it":       {func(w *world) { w.beginWith(recordOf(urnOf(vpcType, "other"), "answered")) }, nil},
		"it was released by it": {func(w *world) { w.release(released.Object{MarkedAs: mainVpc, ID: "answered"}) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.aws.vpc("vpc-1", mainVpc).Id = "answered"
			c.change(w)
			require.Equal(t, c.want, w.warn())
		})
	}
}

func TestEachPossibleIDIsTriedUntilOneFindsTheObject(t *testing.T) {
	const arn = "arn:aws:new:eu-west-1:111122223333:widget/w-1"
	widget := urnOf(widgetType, "main")
	for name, c := range map[string]struct {
		first func(*cloud)
		want  string
	}{
		"the first finds nothing":          {func(*cloud) {}, "w-1"},
		"the first is rejected":            {func(aws *cloud) { aws.readErrors[arn] = errDenied }, "w-1"},
		"the first finds another's object": {func(aws *cloud) { aws.put(arn, markersOf(aws.t, inProd(widget))) }, "w-1"},
		"the first finds it":               {func(aws *cloud) { aws.put(arn, markersOf(aws.t, widget)) }, arn},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.aws.list(arn, markersOf(t, widget))
			w.aws.put("w-1", markersOf(t, widget))
			c.first(w.aws)
			require.Equal(t, []string{c.want}, w.warn())
		})
	}
}

func TestAnObjectThatTwoTypesCanReadIsWarnedOfOnce(t *testing.T) {
	w := newWorld(t)
	gcp, tags := w.provider("gcp", "main"), markersOf(t, urnOf(runV2Type, "web"))
	gcp.loadCatalog()
	gcp.list(runRef, tags)
	gcp.put("projects/shop/locations/l/services/web", tags)
	gcp.put("locations/l/namespaces/shop/services/web", tags)
	require.Len(t, w.warn(), 1)
}

func TestACopyOfARecordedObjectsMarkersOnAnotherKindIsNoOrphan(t *testing.T) {
	w := newWorld(t)
	w.beginWith(recordOf(web, "default/web"))
	cluster := w.provider("kubernetes", "cluster")
	for id, kind := range map[string]string{"default/web": "Deployment", "default/web-copy": "ReplicaSet", "default/web-lost": "Deployment"} {
		cluster.list("apps/v1:"+kind+" "+id, markersOf(t, web))
		cluster.put(id, markersOf(t, web))
	}
	require.Equal(t, []string{"default/web-lost"}, w.warn())
}

func TestAnObjectThatTwoProvidersListCountsOnce(t *testing.T) {
	w := newWorld(t)
	w.beginWith(recordOf(mainVpc, "vpc-1"))
	for _, p := range []*cloud{w.aws, w.provider("aws", "second")} {
		p.vpc("vpc-1", mainVpc)
		p.vpc("vpc-2", urnOf(vpcType, "other"))
	}
	require.Equal(t, []string{"vpc-2"}, w.warn())
}

func TestTheSearchMakesNoListingOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.aws.instance.NoteInterest(listers.Type{Package: "aws", Native: "aws_vpc"}, nil)

	Warn(t.Context(), w.update, nil)
	require.Zero(t, w.aws.listings)
}

func TestWhenTheStoreCannotBeReadTheRunsOwnRecordsDecide(t *testing.T) {
	w := newWorld(t)
	w.beginWith(recordOf(mainVpc, "vpc-1"))
	w.aws.vpc("vpc-1", mainVpc)
	w.aws.vpc("vpc-2", mainVpc)
	w.files.isDown = true
	require.Equal(t, []string{"vpc-2"}, w.warn())
}

func TestAStackWithNothingUnexplainedStartsNoProvider(t *testing.T) {
	w := newWorld(t)
	w.beginWith(recordOf(mainVpc, "vpc-1"))
	w.aws.vpc("vpc-1", mainVpc)
	require.Empty(t, w.warn())
	require.Empty(t, w.aws.processes)
}

func TestAProvidersReadsShareOneProcessThatEndsWithTheSearch(t *testing.T) {
	w := newWorld(t)
	w.aws.vpc("vpc-1", mainVpc)
	w.aws.vpc("vpc-2", mainVpc)
	require.Len(t, w.warn(), 2)
	require.Len(t, w.aws.processes, 1)
	require.ErrorIs(t, w.aws.processes[0].Err(), context.Canceled)
}
