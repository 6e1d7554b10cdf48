package protocol

import "github.com/plunge-iac/plunge/records"

// AsideRequest is the request of `plunge stack set-aside`, which moves the files that cannot be read as records out of
// a stack, so that the stack can be opened again.
type AsideRequest struct {
	Stack records.Stack `json:"stack"`
	// Confirmed is the list that the user has seen and agreed to. If it is empty, the damage is only listed. If it is
	// not what the host finds now, nothing is moved.
	Confirmed []Damage `json:"confirmed,omitempty"`
}

// Damage describes a key in the store that should hold one of a stack's records, but whose content cannot be decoded.
type Damage struct {
	Key   string `json:"key"`
	Cause string `json:"cause"`
	// Aside is the key that the content is moved to. It includes a hash of the content, so that other content that was
	// set aside from the same key is never overwritten.
	Aside string `json:"aside"`
	// Then tells the user what will take the damaged record's place. It is set only for the records that cannot simply
	// be dropped: the stack's secrets provider, and the note of an unfinished move.
	Then string `json:"then,omitempty"`
}
