package remote

import (
	"regexp"
	"slices"
	"strings"
)

// This file says which conditions of a bucket's lifecycle rule a record can meet. plunge gives a record no tag and no
// custom time, so a rule with a condition on those never applies to one.

// Covers reports whether a rule for the keys that begin with prefix applies to every record. records is the prefix of
// the records' keys.
func Covers(prefix, records string) bool { return strings.HasPrefix(records, prefix) }

// MayReach reports whether a rule for the keys that begin with prefix can apply to some record.
func MayReach(prefix, records string) bool {
	return Covers(prefix, records) || strings.HasPrefix(prefix, records)
}

// LargestObject is the size of the largest state that plunge accepts, and so of anything that it stores.
const LargestObject = 1 << 30

// MayHaveSize reports whether a record can be larger than above and smaller than below, in bytes. Zero stands
// for no bound. No record is empty, so none is smaller than one byte.
func MayHaveSize(above, below int64) bool { return above < LargestObject && below != 1 }

// recordEnding matches the suffixes that a record's key can have. After the key's last slash comes a word, a hash or a
// random ID, and a hash or an ID may have a readable name and a hyphen in front of it.
var recordEnding = regexp.MustCompile(`(^|/)([a-z0-9]+|[a-z0-9-]*-[a-z0-9]{26,})$`)

// RecordMayEndIn reports whether the key of a record can have that suffix.
func RecordMayEndIn(suffix string) bool { return suffix == "" || recordEnding.MatchString(suffix) }

// fileEndings are those of the DIY backend's files: checkpoints and their backups, locks, tags, and the layout's version.
var fileEndings = []string{".json", ".json.gz", ".json.zst", ".pulumi-tags", ".pulumi/meta.yaml"}

// FileMayEndIn reports whether the key of one of the DIY backend's files can have that suffix.
func FileMayEndIn(suffix string) bool {
	return slices.ContainsFunc(fileEndings, func(ending string) bool {
		return strings.HasSuffix(ending, suffix) || strings.HasSuffix(suffix, ending)
	})
}
