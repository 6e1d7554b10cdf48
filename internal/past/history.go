package past

import (
	"fmt"
	"slices"
	"time"
)

// replaceTolerance is how far apart a service may date the end of a version and the write that replaced it.
const replaceTolerance = time.Second

// history is one key's versions, the oldest first.
type history []Version

// split returns the last version that was written by at, or nil, and those after it.
func (h history) split(at time.Time) (last *Version, later history) {
	for i, version := range slices.Backward(h) {
		if !version.Written.After(at) {
			return &h[i], h[i+1:]
		}
	}
	return nil, h
}

// isReplacedBy reports whether next directly replaced version, with no time in between when the key was absent, as far
// as their times show.
func isReplacedBy(version, next Version) bool {
	return version.Ended.IsZero() || next.Written.Sub(version.Ended) < replaceTolerance
}

// versionAt returns the version that the key held at a time, or nil if it did not exist.
func (h history) versionAt(at time.Time) *Version {
	last, later := h.split(at)
	switch {
	case last == nil || last.Removal:
		return nil
	case last.Ended.IsZero(), last.Ended.After(at), len(later) > 0 && isReplacedBy(*last, later[0]):
		return last
	}
	return nil
}

// whyUnknown says why it cannot be known what the key held at a time, or returns "" if it can. h must not be empty.
// traced is [Retention.Traced], and counting are the rules that [Timeline.countingRules] returned.
func (h history) whyUnknown(at time.Time, traced bool, counting []Rule) string {
	last, later := h.split(at)
	if slices.ContainsFunc(later, func(version Version) bool { return version.Unversioned }) {
		return versioningWasOff
	}
	// If the oldest version that is left removed or replaced something, then what came before it is gone.
	if last == nil && (later[0].Removal || later[0].Origin == Replaced) {
		return "its version from that time has expired"
	}
	for _, rule := range counting {
		// Unless last is known to have lasted beyond at, the rule may have removed a version that came after it.
		if len(later) >= rule.Newer && (last == nil || !last.Ended.After(at)) {
			return fmt.Sprintf("it has %d later versions, so %s may have removed the one from that time", len(later), rule.Name)
		}
	}
	if !traced {
		return ""
	}
	if len(later) > 0 && later[0].Origin == "" {
		return untracedWrite
	}
	// last is no longer current, yet nothing replaced it, so the key was deleted without a tombstone.
	if last != nil && !last.Removal && !last.Current && (len(later) == 0 || later[0].Origin == Created) {
		return "another tool has deleted it, and the bucket does not say when; if that was earlier, delete its versions too"
	}
	return ""
}

const (
	versioningWasOff = "it has been written since, while versioning was off"
	untracedWrite    = "another tool has written it since, and its deletes leave no trace"
)

// whyDeletesMayBeUnseen says why a record may have been deleted between at and until without leaving a version, or
// returns "" if there is no sign of that. A zero until means now. h is the history of the checkpoint, [Scope.CheckpointKeys].
//
// A record that is deleted while versioning is off can vanish from the listing, so its own history cannot show the
// loss. But the same run rewrote the checkpoint, and left a gap or an unversioned write there. In a traced bucket, a
// write with no [Origin] shows a run of another tool, whose deletes leave no tombstone.
func (h history) whyDeletesMayBeUnseen(at, until time.Time, traced bool) string {
	if h.versionAt(at) == nil {
		return "its version from that time is gone: it has expired, or versioning was off"
	}
	last, later := h.split(at)
	for i, version := range later {
		switch {
		case !until.IsZero() && version.Written.After(until):
			return ""
		case version.Unversioned:
			return versioningWasOff
		case traced && version.Origin == "":
			return untracedWrite
		case !isReplacedBy(*last, version):
			return "some of its later versions are gone, so versioning may have been off"
		}
		last = &later[i]
	}
	return ""
}

// changes lists when the key was written or removed.
func (h history) changes() (times []time.Time) {
	for i, version := range h {
		times = append(times, version.Written)
		if !version.Ended.IsZero() && (i+1 == len(h) || !isReplacedBy(version, h[i+1])) {
			times = append(times, version.Ended)
		}
	}
	return times
}
