package run

import (
	"maps"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// objectKey names one object as the engine does in a call to a provider.
type objectKey struct {
	providerID string
	urn        resource.URN
	id         resource.ID
}

func keyOf(state *records.State) objectKey {
	_, providerID := state.ProviderURN()
	return objectKey{providerID: providerID, urn: state.URN, id: state.ID}
}

// sighting is what a provider's Read said of an object.
type sighting struct {
	gone    bool
	markers markers.Tags
}

// observations is what one update's provider hooks and its journal tell each other.
// The zero value is ready to use.
type observations struct {
	sightings syncMap[objectKey, sighting]
	// verdicts judge objects by their markers. grants are the verdicts on deletes that have begun.
	verdicts, grants syncMap[objectKey, deletevet.Verdict]
	// unsettled holds the resources that have been checked and have no result yet.
	unsettled syncMap[resource.URN, bool]
	// replaces gives, for those of them and their dependents that a Diff would replace, the object's ID.
	replaces syncMap[resource.URN, resource.ID]

	mu sync.Mutex
	// refreshOver is set once the engine has gone on from the refresh that precedes a program.
	refreshOver bool
	refreshed   map[*Provider]*refreshTally
}

func (o *observations) settle(urn resource.URN) {
	o.unsettled.delete(urn)
	o.replaces.delete(urn)
}

func (o *observations) revoke(state *records.State) { o.grants.delete(keyOf(state)) }

// syncMap is a map that is safe for concurrent use. The zero value is empty.
type syncMap[K comparable, V any] struct {
	mu sync.Mutex
	m  map[K]V
}

func (s *syncMap[K, V]) get(key K) (V, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.m[key]
	return value, ok
}

func (s *syncMap[K, V]) set(key K, value V) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.m == nil {
		s.m = map[K]V{}
	}
	s.m[key] = value
}

func (s *syncMap[K, V]) delete(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.m, key)
}

func (s *syncMap[K, V]) values() []V {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.m))
}
