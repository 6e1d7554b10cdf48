package parallel

import (
	"maps"
	"sync"
)

// Map is a map that is safe for concurrent use. The zero value is empty.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
}

// Get returns a key's value, and whether it has one.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.entries[key]
	return value, ok
}

// Set gives a key a value.
func (m *Map[K, V]) Set(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.set(key, value)
}

func (m *Map[K, V]) set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
}

// GetOrSet returns a key's value. If the key has none, it stores and returns what create returns, and isNew is true.
// It calls create under the map's lock, so create must not use the map or wait for anything.
func (m *Map[K, V]) GetOrSet(key K, create func() V) (_ V, isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.entries[key]
	if !ok {
		value = create()
		m.set(key, value)
	}
	return value, !ok
}

// Delete removes a key.
func (m *Map[K, V]) Delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

// Copy returns a shallow copy of the entries as they are now. It returns nil if no key was ever set.
func (m *Map[K, V]) Copy() map[K]V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.entries)
}
