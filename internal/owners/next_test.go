package owners

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// statesShowing returns one state of orders for each set of markers.
func statesShowing(live ...markers.Tags) (states []*records.State) {
	for _, tags := range live {
		states = append(states, stateOf(orders, tags))
	}
	return states
}

// changeOf returns a write of orders, whose last record had that ownership unless it is nil.
func changeOf(previous *records.Ownership, live ...markers.Tags) Change {
	change := Change{States: statesShowing(live...), Sources: []Source{{URN: orders}}, MarkersOf: markersInOutputs}
	if previous != nil {
		change.Sources[0].Record = &records.Record{Ownership: previous}
	}
	return change
}

// moveOf returns the write that moves a resource to orders from another URN.
func moveOf(from resource.URN, isRecordedHere bool, previous records.Ownership, live ...markers.Tags) Change {
	change := changeOf(nil, live...)
	change.Sources = append(change.Sources, Source{URN: from, Record: &records.Record{Ownership: &previous}, IsRecordedHere: isRecordedHere})
	return change
}

func formerly(urns ...resource.URN) records.Ownership {
	return with(byMarker, func(o *records.Ownership) { o.Formerly = urns })
}

func TestARecordFollowsTheUpdatesDecisionAsFarAsItsObjectsDo(t *testing.T) {
	own := tagsFor(orders, "here")
	marks, marksLater := Decision{Ownership: &byMarker}, Decision{Ownership: &byMarker, MarksLater: true}
	unmarks, leaves := Decision{Ownership: &byRecord}, Decision{Ownership: &byRecord, LeavesMarkers: true}
	emptyTags := with(byMarker, func(o *records.Ownership) { o.EmptyTags = true })
	for name, c := range map[string]struct {
		change   Change
		decision Decision
		want     records.Ownership
	}{
		"nothing is known":                   {changeOf(nil, own), Decision{}, adopted},
		"nothing is decided":                 {changeOf(&emptyTags, own), Decision{}, emptyTags},
		"a refresh finds the markers gone":   {changeOf(&byMarker, nil), Decision{}, byMarker},
		"a new object is marked":             {changeOf(nil, own), marks, byMarker},
		"an adopted object is to be marked":  {changeOf(&adopted, nil), marks, byMarker},
		"an adopted object takes no tags":    {changeOf(&adopted, nil), unmarks, byRecord},
		"the markers are not off yet":        {changeOf(&byMarker, own), unmarks, byMarker},
		"the markers are another's by now":   {changeOf(&byMarker, tagsFor(inProd, "here")), unmarks, byMarker},
		"a replaced object still has them":   {changeOf(&byMarker, nil, own), unmarks, byMarker},
		"the markers are off":                {changeOf(&byMarker, nil), unmarks, byRecord},
		"the markers are left and ignored":   {changeOf(&byMarker, own), leaves, byRecord},
		"the markers were never relied on":   {changeOf(&adopted, own), unmarks, byRecord},
		"the cloud has dropped the markers":  {changeOf(&byMarker, nil), Decision{Ownership: MarkersNotKept()}, *MarkersNotKept()},
		"marking has to wait":                {changeOf(&adopted, nil), marksLater, *AwaitingUpdate()},
		"a replaced object was never marked": {changeOf(AwaitingUpdate(), own, nil), marksLater, *AwaitingUpdate()},
		"the awaited update has come":        {changeOf(AwaitingUpdate(), own), marksLater, byMarker},
		"there are no markers to wait for":   {changeOf(&adopted, nil), Decision{Ownership: &byRecord, MarksLater: true}, byRecord},
		"the program gives empty tags":       {changeOf(&byMarker, own), Decision{Ownership: &byMarker, EmptyTags: true}, emptyTags},
		"it gives empty tags no longer":      {changeOf(&emptyTags, own), marks, byMarker},
	} {
		t.Run(name, func(t *testing.T) {
			c.change.Decision = c.decision
			require.Equal(t, c.want, *dev.Next(c.change))
		})
	}
}

func TestAPendingCreateHasItsOwnershipBeforeItHasAState(t *testing.T) {
	change := changeOf(nil)
	change.Pending = []records.Operation{{Type: apitype.OperationTypeCreating, Resource: stateOf(orders, nil)}}
	change.Decision = Decision{Ownership: &byMarker, MarksLater: true}
	require.Equal(t, byMarker, *dev.Next(change))
}

func TestTurningMarkersOffLeavesARecordRelyingOnThem(t *testing.T) {
	require.Equal(t, byMarker, *markersOff.Next(changeOf(&byMarker, tagsFor(orders, "here"))))
}

func TestAListedTypeIsRecordOwnedButRemembersWhatItsMarkersName(t *testing.T) {
	previous := with(formerly(oldName), func(o *records.Ownership) { o.FormerStores = []string{"former"} })
	require.Equal(t, &records.Ownership{
		By: records.ByRecord, Why: "PLUNGE_RECORD_OWNED lists the type", Unchecked: true,
		Formerly: []resource.URN{oldName}, FormerStores: []string{"former"},
	}, queuesListed.Next(changeOf(&previous, tagsFor(oldName, "former"))))
}

func TestARecordListsFormerURNsOnlyWhileItsObjectsMayNeedThem(t *testing.T) {
	own, old, prods := tagsFor(orders, "here"), tagsFor(oldName, "here"), tagsFor(inProd, "here")
	renamed, justOld := formerly(oldName), []resource.URN{oldName}
	over := func(stored records.Ownership, was, is markers.Tags) Change {
		change := changeOf(&stored, is)
		change.Stored = &records.Record{Ownership: &stored, States: statesShowing(was)}
		return change
	}
	for name, c := range map[string]struct {
		change Change
		want   []resource.URN
	}{
		"renamed":                            {moveOf(oldName, true, byMarker, old), justOld},
		"renamed twice":                      {moveOf(oldName, true, formerly(oldest), tagsFor(oldest, "here")), []resource.URN{oldName, oldest}},
		"renamed and marked in one step":     {moveOf(oldName, true, byMarker, own), nil},
		"renamed back":                       {moveOf(oldName, true, formerly(orders), old), justOld},
		"renamed, showing no markers":        {moveOf(oldName, true, byMarker, nil), justOld},
		"renamed after an adoption":          {moveOf(oldName, true, adopted, old), justOld},
		"renamed while awaiting an update":   {moveOf(oldName, true, *AwaitingUpdate(), old), justOld},
		"renamed with its markers dropped":   {moveOf(oldName, true, *MarkersNotKept(), nil), justOld},
		"renamed, and takes no tags":         {moveOf(oldName, true, byRecord, nil), nil},
		"moved from another stack":           {moveOf(inProd, false, byMarker, prods), []resource.URN{inProd}},
		"renamed from another stack's copy":  {moveOf(inProd, true, adopted, prods), nil},
		"written again, not yet marked anew": {over(renamed, old, old), justOld},
		"marked anew":                        {over(renamed, old, own), nil},
		"a replaced object has the old ones": {changeOf(&renamed, own, old), justOld},
		"an edit shows the new markers":      {with(moveOf(oldName, true, byMarker, own), func(c *Change) { c.Edited = true }), justOld},
		"written again after that edit":      {over(renamed, own, own), justOld},
		"marked anew over a pending record":  {with(moveOf(oldName, true, byMarker, own), func(c *Change) { c.Stored = &records.Record{Ownership: &renamed} }), nil},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, dev.Next(c.change).Formerly) })
	}
}

func TestARenameTakesTheOldRecordsOwnershipAndChangesNeitherRecord(t *testing.T) {
	pending := adopted
	change := moveOf(oldName, true, formerly(oldest), tagsFor(oldName, "here"))
	change.Sources[0].Record = &records.Record{Ownership: &pending}
	require.Equal(t, formerly(oldName, oldest), *dev.Next(change))
	require.Equal(t, adopted, pending)
	require.Equal(t, formerly(oldest), *change.Sources[1].Record.Ownership)
}

func TestTheMarkerThatAnObjectWasImportedWithCountsUntilItIsRewritten(t *testing.T) {
	old := tagsFor(oldName, "here")
	imported := with(byMarker, func(o *records.Ownership) { o.ImportedAs = old.URN() })
	for name, c := range map[string]struct {
		change  Change
		decided *records.Ownership
		want    string
	}{
		"at the import":             {changeOf(nil, old), &imported, old.URN()},
		"at a refresh":              {changeOf(&imported, old), nil, old.URN()},
		"before the update is done": {changeOf(&imported, old), &byMarker, old.URN()},
		"after the update":          {changeOf(&imported, tagsFor(orders, "here")), &byMarker, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.change.Decision.Ownership = c.decided
			require.Equal(t, c.want, dev.Next(c.change).ImportedAs)
		})
	}
}

func TestARecordListsAFormerStoreOnlyWhileAnObjectMayNameIt(t *testing.T) {
	in := func(store string) markers.Tags { return tagsFor(orders, store) }
	former := []string{"former"}
	for name, c := range map[string]struct {
		rules  Rules
		listed []string
		live   []markers.Tags
		want   []string
	}{
		"it still names it":                  {dev, []string{"earlier", "former"}, []markers.Tags{in("former")}, former},
		"it names this store now":            {dev, former, []markers.Tags{in("here")}, nil},
		"it names no store":                  {dev, former, []markers.Tags{in("")}, nil},
		"it shows no markers":                {dev, former, []markers.Tags{nil}, former},
		"a replaced object names it":         {dev, former, []markers.Tags{in("here"), in("former")}, former},
		"two objects name it":                {dev, former, []markers.Tags{in("former"), in("former")}, former},
		"a third store has taken the object": {takingOver, former, []markers.Tags{in("third")}, nil},
		"it was never listed":                {dev, nil, []markers.Tags{in("lost")}, nil},
		"it is being taken over from":        {takingOver, nil, []markers.Tags{in("lost")}, []string{"lost"}},
		"a takeover finds no markers":        {takingOver, nil, []markers.Tags{nil}, nil},
		"this store itself is listed":        {dev, []string{"here"}, []markers.Tags{in("here")}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			previous := with(byMarker, func(o *records.Ownership) { o.FormerStores = c.listed })
			require.Equal(t, c.want, c.rules.Next(changeOf(&previous, c.live...)).FormerStores)
		})
	}
}

func TestATakeoverGivesNoRightToAnObjectThatIsOnlyRead(t *testing.T) {
	states := statesShowing(tagsFor(orders, "lost"))
	states[0].External = true
	require.Empty(t, takingOver.FormerStores(nil, states, markersInOutputs))
}

func TestMarkersAreNotDecryptedWhereNothingDependsOnThem(t *testing.T) {
	pet := Change{States: []*records.State{stateOf(noFamily, nil)}, Sources: []Source{{URN: noFamily}, {URN: noFamily + "-old"}}}
	for name, c := range map[string]struct {
		rules  Rules
		change Change
	}{
		"a refresh":                           {dev, changeOf(&byMarker, nil)},
		"an ordinary update":                  {dev, with(changeOf(&byMarker, nil), func(c *Change) { c.Decision.Ownership = &byMarker })},
		"a rename under an unmarked provider": {takingOver, pet},
	} {
		c.change.MarkersOf = func(*records.State) markers.Tags {
			t.Errorf("%s has asked for the markers", name)
			return nil
		}
		c.rules.Next(c.change)
	}
}

func TestARecordDescribesTheNameThatItsObjectHasNow(t *testing.T) {
	first := &records.Autoname{By: records.NamedByPlunge, Name: "orders-1", PreventsDuplicate: true}
	second := &records.Autoname{By: records.NamedByPlunge, Name: "orders-2", PreventsDuplicate: true}
	kept := &records.Autoname{By: records.NamedByProvider, Name: "orders-1", Uncovered: "the object keeps the name that it had"}
	byProgram := &records.Autoname{By: records.NamedByProgram, Name: "orders-1", PreventsDuplicate: true}
	secret := map[string]any{resource.SigKey: resource.SecretSig, "ciphertext": "abc"}
	for name, c := range map[string]struct {
		before   *records.Autoname
		input    any
		decision Decision
		want     *records.Autoname
	}{
		"a new object":                    {nil, "orders-1", Decision{Name: *first}, first},
		"no name is decided":              {first, "orders-2", Decision{}, first},
		"the schema is unreadable":        {nil, "orders-1", Decision{Name: *first, Ownership: WithoutSchema()}, nil},
		"the name is kept":                {first, "orders-1", Decision{Name: *kept, KeptName: true}, first},
		"an adopted name is kept":         {nil, "orders-1", Decision{Name: *kept, KeptName: true}, kept},
		"the program now gives that name": {first, "orders-1", Decision{Name: *byProgram}, byProgram},
		"a replacement is planned":        {first, "orders-1", Decision{Name: *second}, first},
		"the replacement exists":          {first, "orders-2", Decision{Name: *second}, second},
		"the name is a secret":            {nil, secret, Decision{Name: *byProgram}, &records.Autoname{By: records.NamedByProgram, PreventsDuplicate: true}},
		"the name has become a secret":    {byProgram, secret, Decision{Name: *byProgram}, &records.Autoname{By: records.NamedByProgram, PreventsDuplicate: true}},
	} {
		t.Run(name, func(t *testing.T) {
			change := changeOf(&records.Ownership{By: records.ByRecord, Autoname: c.before}, nil)
			change.States[0].Inputs = map[string]any{"name": c.input}
			change.Decision = c.decision
			change.Decision.NamePath = "name"
			if c.decision.Ownership == nil {
				change.Decision.Ownership = &byMarker
			}
			require.Equal(t, c.want, dev.Next(change).Autoname)
		})
	}
}
