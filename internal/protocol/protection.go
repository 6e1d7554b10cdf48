package protocol

import "github.com/plunge-iac/plunge/records"

// ProtectionChange is the request of `plunge protect` and of `plunge unprotect`. The rules that it does not name stay.
type ProtectionChange struct {
	Stack  records.Stack      `json:"stack"`
	Add    records.Protection `json:"add"`
	Remove records.Protection `json:"remove"`
	// RemoveAll removes all the stored rules, even if they cannot be read.
	RemoveAll bool `json:"removeAll,omitempty"`
}

// ProtectionResult has a stack's rules after a [ProtectionChange].
type ProtectionResult struct {
	Rules records.Protection `json:"rules"`
	// Changed is false if the rules were as wanted already.
	Changed bool `json:"changed,omitempty"`
}
