package run

import (
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// row is all that an update knows of one resource's step.
type row struct {
	checked                 checked
	isChecked, awaitsResult bool
	hasUnknownInput         bool
	replacesID              resource.ID
	// deletesFirst is set if the last Diff had the engine delete first, and forName if the provider would not have.
	deletesFirst, deletesFirstForName bool
	repair                            *repair
	forbiddenRepair, unreadBecause    string
	hasAdditions                      bool
	begun                             *step
	stepped, stopped                  bool
	finding                           finding
	readAhead                         readAhead
	shownLive                         []string
	createInDoubt                     bool
	createdID                         resource.ID
	failed, onlyRefreshed             bool
}

func (r row) step() step {
	if r.begun == nil {
		return step{}
	}
	return *r.begun
}

// objectRow is all that an update knows of one object. A resource can have several.
type objectRow struct {
	lastRead                                  *readResult
	recreated, goesWithAnother, notedRetained bool
	vetted                                    *deleteCandidate
	announced                                 *announcedDelete
}

func (r objectRow) isGone() bool { return r.lastRead != nil && r.lastRead.gone }

// table holds the rows of one update. Its lock is held only while a row is copied or changed.
type table struct {
	mu      sync.Mutex
	rows    map[resource.URN]row
	objects map[objectKey]objectRow
}

func newTable() *table {
	return &table{rows: map[resource.URN]row{}, objects: map[objectKey]objectRow{}}
}

func (t *table) row(urn resource.URN) row {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rows[urn]
}

func (t *table) change(urn resource.URN, change func(*row)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed := t.rows[urn]
	change(&changed)
	t.rows[urn] = changed
}

func (t *table) where(matches func(row) bool) (urns []resource.URN) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for urn, r := range t.rows {
		if matches(r) {
			urns = append(urns, urn)
		}
	}
	slices.Sort(urns)
	return urns
}

func (t *table) object(key objectKey) objectRow {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.objects[key]
}

func (t *table) changeObject(key objectKey, change func(*objectRow)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed := t.objects[key]
	change(&changed)
	t.objects[key] = changed
}

func (t *table) recreated() (urns []resource.URN) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, r := range t.objects {
		if r.recreated {
			urns = append(urns, key.urn)
		}
	}
	return urns
}
