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
	// SameURL means that it cannot be told whether the store is the same: the file has no store ID, and the URLs match
	// but the locations do not. That happens with a local directory that the plunged sidecar serves under a new host
	// name, which is the same store, and with another machine's directory of the same path, which is not.
	SameURL
)

// OriginIn compares the file's store with the one in use. store identifies the one in use, and place is its URL in the
// form of [File.Place].
func (f *File) OriginIn(store protocol.StoreStamp, place string) Origin {
	switch saved := f.StoreStamp; {
	case saved == protocol.StoreStamp{}:
		return Unstated
	case saved.ID == store.ID:
		return ThisStore
	case saved.ID != "":
		return OtherStore
	case saved.Location == store.Location, saved.Location == store.ID:
		// A store's ID is first derived from its location, and goes with it if it is moved. So the ID of a moved store
		// equals the Location that was saved before the move.
		return ThisStore
	case f.Place == place:
		return SameURL
	}
	return OtherStore
}
