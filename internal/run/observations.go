package run

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/refusal"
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

// readResult is what a provider's Read said of an object.
type readResult struct {
	gone    bool
	markers markers.Tags
	// readAt is set for the reads of a refresh, which stand in for those of vetting while they are fresh.
	readAt time.Time
	// byEngine is set if the read was the engine's, and not the default refresh's.
	byEngine bool
}

// step is what the journal knows of a create, an update or an import that has begun.
type step struct {
	imports bool
	parent  resource.URN
	// olds are the states that it goes on from, under the resource's URN or an alias.
	olds []*records.State
	// ignored is its ignoreChanges.
	ignored []string
	// claim tells the resource's own marker.
	claim deletevet.Object
	// interruptedCreates are the resource's creates that ended runs began, and recorded no result for.
	interruptedCreates []records.Operation
}

// observations is what one update's provider hooks have seen of the update as a whole. The zero value is ready to use.
type observations struct {
	// stayingReads holds the reads of the states that have had the ID of one that was to be deleted.
	stayingReads syncMap[*records.State, *rpc.ReadResponse]
	others       atomic.Pointer[othersChanges]
	// secretsIncluded gives the session the update's secrets, when its first provider is configured.
	secretsIncluded sync.Once
	// unsearchedTypes holds the types whose objects may have been lost, and could not be looked for.
	unsearchedTypes syncMap[tokens.Type, bool]
	// notes are for the user when the update completes, which after a preview is ahead of the prompt.
	notes syncMap[string, bool]
	// refused is the first refusal that a hook has made.
	refused atomic.Pointer[refusal.Error]
	// programStarted is set once the engine has gone on from any refresh of its own.
	programStarted atomic.Bool
}

func (o *observations) refusal() error {
	if refused := o.refused.Load(); refused != nil {
		return refused
	}
	return nil
}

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

func (s *syncMap[K, V]) has(key K) bool {
	_, ok := s.get(key)
	return ok
}

func (s *syncMap[K, V]) set(key K, value V) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.m == nil {
		s.m = map[K]V{}
	}
	s.m[key] = value
}

// getOrSet calls create, under the map's lock, only if the key is absent.
func (s *syncMap[K, V]) getOrSet(key K, create func() V) (_ V, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value, ok := s.m[key]; ok {
		return value, false
	}
	if s.m == nil {
		s.m = map[K]V{}
	}
	s.m[key] = create()
	return s.m[key], true
}

func (s *syncMap[K, V]) delete(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.m, key)
}

func (s *syncMap[K, V]) keys() []K {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.m))
}

func (s *syncMap[K, V]) values() []V {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.m))
}
