// Package skips names the accepted reasons for skipping a test. Package rig attaches one to a test as it skips it, and
// the test report reads it back from `go test -json`. It must not know any test, or any part of the rig.
package skips

// Attribute is the key of the test attribute whose value is a [Reason].
const Attribute = "skip-reason"

// Reason says why a skipped test is no fault of the run. Under CI, a skip without one fails the run.
type Reason string

const (
	// OtherTier is for a test that `make test` leaves to `make test-all`.
	OtherTier Reason = "other-tier"
	// NoHistory is for a test that needs the last release, in a copy of the source without that commit.
	NoHistory Reason = "no-history"
	// NoData is for a test that reads files which are not in the repository, and which the rig cannot get.
	NoData Reason = "no-data"
)
