package agent

import "github.com/plunge-iac/plunge/internal/unstored"

// savedAction is what a command does about one file of results that an earlier run has saved for a stack of its name.
type savedAction int

const (
	ignoreFile savedAction = iota
	warnOfOtherStore
	warnOfMissingResults
	refuseAsOtherStore
	// leaveToUser refuses the command until the user has recovered the file, or given it up.
	leaveToUser
	recoverResults
)

// keyMatch says whether a file's results are encrypted with the stack's key.
type keyMatch int

const (
	// unknownKey is for plunge's own commands, which are not told the stack's secrets provider.
	unknownKey keyMatch = iota
	sameKey
	otherKey
)

// actionForSaved decides what to do about a file. changes is set for a command that would change the stack. Only results
// that are known to be from this store are recovered unasked: in another store they would record objects twice.
func actionForSaved(origin unstored.Origin, key keyMatch, changes bool) savedAction {
	switch {
	case origin != unstored.ThisStore && key == otherKey:
		// The file is from a stack of the same name elsewhere.
		return ignoreFile
	case origin == unstored.OtherStore && key == sameKey:
		return warnOfOtherStore
	case origin == unstored.OtherStore:
		return ignoreFile
	case !changes:
		return warnOfMissingResults
	case origin == unstored.SameURL:
		return refuseAsOtherStore
	case origin == unstored.Unstated:
		// The same key proves nothing, since two stacks can share one.
		return leaveToUser
	}
	return recoverResults
}
