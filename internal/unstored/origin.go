package unstored

import "github.com/plunge-iac/plunge/internal/protocol"

// Origin says whether a file's results are for the store that is in use.
type Origin int

// The origins.
const (
	// Unstated is the origin of the first release's files, which say nothing of their store.
	Unstated Origin = iota
	ThisStore
	OtherStore
	// SameURL is a store that the run knew no ID of, at the same URL and another location. A directory that a
	// plunged serves under a new host name looks so, and so does another machine's directory of the same name.
	SameURL
)

// OriginIn compares the file's store with the one in use, whose URL has that place.
func (f *File) OriginIn(store protocol.StoreStamp, place string) Origin {
	switch saved := f.StoreStamp; {
	case saved == protocol.StoreStamp{}:
		return Unstated
	case saved.ID == store.ID:
		return ThisStore
	case saved.ID != "":
		return OtherStore
	case saved.Location == store.Location, saved.Location == store.ID:
		// A store that has been moved has the ID of its first location.
		return ThisStore
	case f.Place == place:
		return SameURL
	}
	return OtherStore
}
