package settings

import (
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// Variable describes an environment variable, for the help and the reference. Default is empty unless the variable can be set to it.
type Variable struct{ Name, Default, Usage string }

// Variables lists the variables that a user may set, apart from those of [Flags] and of [DaemonVariables].
var Variables = []Variable{
	{RefreshVariable, "true", `whether an update or a preview first reads the objects; "changed" reads only those that it would change anyway`},
	{markersVariable, "true", `"false" turns off markers, stable names, binding and the vetting of deletes; existing markers stay`},
	{recordOwnedVariable, "", "resource types, separated by commas, whose objects are not marked and are deleted without a check"},
	{rawMarkersVariable, "false", `"true" writes markers with no escapes, which some services reject`},
	{replaceVariable, "", `"create-first" or "delete-first": the order in which every object with a stable name is replaced`},
	{randomNamesVariable, "false", `"true" allows an autonaming pattern that has a random part`},
	{listersVariable, "true", `"false" keeps plunge from calling a cloud itself to look for a stack's objects`},
	{indexWaitVariable, "1m", "how long to wait for a cloud's index to show the object of a create that was cut short"},
	{protocol.DuringHoldVariable, "", "the reason of a stack's hold, which lets this one command through it"},
	{CommitVariable, "", "the program's commit, in place of git's, by which plunge keeps an older program from deleting what a newer one created"},
	{CommitTimeVariable, "", "that commit's time, in RFC 3339 or in seconds since 1970; set both or neither"},
	{HomeVariable, "", `the folder for the login, the selected stacks, the default store and results that could not be stored, if not "~/.plunge"`},
	{storeurl.WaiversVariable, "", `the bucket settings to go on without, separated by commas, as "plunge doctor" names them`},
	{storeTimeoutVariable, "1m", "how long to try again when the store fails"},
	{recordCacheVariable, "true", `"false" keeps no copies of a bucket's records; a path names their folder, if not "plunge/records" in your cache folder`},
	{logRetentionVariable, "90d", "how long this run stays in the stack's log"},
	{"PLUNGE_AZURE_NATIVE_CACHE", "", "the folder for what plunge has learned of this provider's types; each provider has such a variable"},
	{"PLUNGE_AWS_NATIVE_METADATA", "", `a copy of this provider's "metadata.json", which plunge otherwise downloads`},
	{HostVariable, "", "the host:port of a plunged, which then opens the store for this job"},
	{TokenVariable, "", "the job's token for plunged"},
	{TokenFileVariable, "", "a file that has that token"},
	{AudienceVariable, "", "in GitHub Actions, sign in to plunged with an OIDC token for this audience"},
	{CAVariable, "", "a PEM file with the authority of plunged's certificate"},
	{ConnectTimeoutVariable, "30s", "how long to wait for a plunged that is not ready"},
	{logVariable, "", `"debug" prints to stderr what plunge decides and does, with no secret, configuration value or object ID`},
	{CPUProfileVariable, "", "a file for a CPU profile of plunge's own process"},
}
