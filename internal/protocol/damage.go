package protocol

import "github.com/plunge-iac/plunge/records"

// AsideRequest asks for a stack's damaged keys to be set aside. With nothing confirmed, they are only listed.
type AsideRequest struct {
	Stack     records.Stack `json:"stack"`
	Confirmed []Damage      `json:"confirmed,omitempty"`
}

// Damage is a key of a stack's that holds something other than its record.
type Damage struct {
	Key   string `json:"key"`
	Cause string `json:"cause"`
	// Aside is where its bytes go. It depends on them, so no copy is ever written over.
	Aside string `json:"aside"`
	// Then says what takes its place, for a record that a stack cannot do without.
	Then string `json:"then,omitempty"`
}
