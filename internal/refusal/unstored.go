package refusal

const (
	// UnstoredResults refuses a change to a stack while an earlier run's results wait to be recovered.
	UnstoredResults Name = "UnstoredResultsError"
	// VersionMismatch refuses a job and a host that cannot work together.
	VersionMismatch Name = "VersionMismatchError"
)
