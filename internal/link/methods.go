package link

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Protocol is the version of the link itself: how it is opened, and how a call and a refusal are sent over it.
const Protocol = 2

// Revision goes up when the calls come to mean something else, so that a job and a host of different releases could no
// longer work together safely. They can still open a link, so the user gets the clear refusal of [Mismatch]. The first
// release sends no revision, which reads as zero.
const Revision = 4

// Mismatch refuses a job and a host that cannot work together. other says who the other side is.
func Mismatch(other string) *refusal.Error {
	return refusal.New(refusal.VersionMismatch, "%s is of another release, and cannot work with this one", other).
		WithFix("Run the same version of plunge and plunged.")
}

// What the job asks of the host.
const (
	// Hello comes first. It has the host open the store and start the session.
	Hello Method[Greeting, Welcome] = "hello"
	// Backend tunnels one HTTP connection of the CLI's.
	Backend Method[None, None] = "backend"
	// Engine tunnels one gRPC connection that the engine has made to a provider.
	Engine Method[Plugin, None] = "engine"
	// Adopt turns stock Pulumi's checkpoint of a stack into plunge's records, and Eject turns them back.
	Adopt Method[protocol.HandoverRequest, protocol.Handover] = "adopt"
	Eject Method[protocol.HandoverRequest, protocol.Handover] = "eject"
	// Recover writes the results that an earlier update could not store.
	Recover Method[protocol.Unstored, protocol.Recovered] = "recover"
	// PlanRetag plans a `plunge claim` or a `plunge release`, which writes or removes the tags that say which stack owns a
	// cloud object. ApplyRetag carries out the last plan that was made on this link.
	PlanRetag  Method[protocol.RetagRequest, protocol.RetagReport] = "plan-remarking"
	ApplyRetag Method[None, protocol.RetagReport]                  = "apply-remarking"
	// Conceal masks the stack's secrets in a text that the job is about to print. Only the host knows them all.
	Conceal Method[string, string] = "conceal"
	// AwaitEnd returns when the given run, which is in this job's way, has ended.
	AwaitEnd Method[refusal.Blocker, None] = "await-end"
	// Stopping says that the run has been told to stop, so the host is not to wait long for its store.
	Stopping Method[None, None] = "stopping"
	// HasWritten reports whether the session may have changed anything in the store. A session with a CLI learns that from Finish.
	HasWritten Method[None, bool] = "has-written"
	// Finish comes last, when the CLI has ended. It ends the session, and returns what the job is to print and to save.
	Finish Method[None, protocol.Outcome] = "finish"
)

// What the host asks of the job, which has the providers' processes, the keys to secrets and the terminal.
const (
	// Dial tunnels a connection to a provider's process.
	Dial Method[Process, None] = "dial"
	// FindPlugin finds a provider's executable, in a session that has no CLI.
	FindPlugin Method[protocol.PluginSpec, Plugin] = "find-plugin"
	// Start starts a provider's process, which lasts until the stream closes.
	Start Method[Launch, Started] = "start"
	// Assign has a spare process serve the engine in place of the one that a stub has started.
	Assign Method[Assignment, None] = "assign"
	// StackOpened tells the job of a stack and its secrets provider, before the CLI reads any of the stack's state.
	StackOpened Method[StackSecrets, None] = "stack-opened"
	// NewSecrets has the job set up a secrets provider for a stack.
	NewSecrets Method[records.Stack, apitype.SecretsProvidersV1] = "new-secrets"
	// Decrypt and Encrypt have the job use a stack's secrets provider, so that its key stays in the job.
	Decrypt Method[Secret, string] = "decrypt"
	Encrypt Method[Secret, string] = "encrypt"
	// Notify has the job print a line at once.
	Notify Method[string, None] = "notify"
	// Log has the job print one line of the host's debug log. The host sends none unless the settings ask for them.
	Log Method[string, None] = "log"
	// Signal has the job pass a signal on to its CLI. `plunge run` uses it to reach a pulumi that is still running after
	// the script that started it has ended.
	Signal Method[int, None] = "signal"
	// InterruptStalled interrupts a CLI whose engine would wait for ever for a step that has failed under
	// --continue-on-error. Unlike a user's signal, it lets --wait try the command again.
	InterruptStalled Method[None, None] = "interrupt-stalled"
)

// Greeting opens a session. Its Store is the URL of the store. Its Token is not that of the [Endpoint]: the job makes it up
// for the CLI to send with its backend requests.
type Greeting struct {
	Protocol int               `json:"protocol"`
	Revision int               `json:"revision"`
	Store    string            `json:"store"`
	Token    string            `json:"token"`
	Settings protocol.Settings `json:"settings"`
	// Waivers lists the checks of the bucket that the user has chosen to go on without.
	Waivers string `json:"waivers,omitempty"`
	// Changes is set for a command that is sure to write to the store.
	Changes bool `json:"changes,omitempty"`
	// History has the last update of each stack that the job has run. It is sent only for `pulumi stack history`.
	History protocol.History `json:"history,omitzero"`
}

// Welcome answers a greeting.
type Welcome struct {
	// Warnings are about the store.
	Warnings []string `json:"warnings,omitempty"`
}

// Process is the job's number for a provider's process.
type Process int

// Plugin is a provider's executable that the job knows how to start.
type Plugin struct {
	// ID is the job's number for it.
	ID int `json:"id"`
	// Like is the same for all plugins that are started in the same way, so that a process of one will do for another.
	Like int    `json:"like"`
	Path string `json:"path"`
	// Process is set if the engine has started the provider through a stub, which plunge puts in place of its executable.
	// If it is zero, as when the engine connects through PULUMI_DEBUG_PROVIDERS, the host gets a process from [Start] for
	// each instance of the provider.
	Process Process `json:"process,omitempty"`
	// Version is set if the engine, left to itself, would use the plugin for that version only.
	Version string `json:"version,omitempty"`
	// Missing is set, and nothing else, if [FindPlugin] has not found the plugin.
	Missing *protocol.MissingPlugin `json:"missing,omitempty"`
}

// Launch asks for a process of a plugin.
type Launch struct {
	Plugin int `json:"plugin"`
	// Engine is the address of the Pulumi engine, which the provider is started with. If it is empty, the job serves a
	// substitute that drops what the provider logs.
	Engine string `json:"engine,omitempty"`
	// IsSpare asks for a process whose engine is not known yet. [Assign] gives it one.
	IsSpare bool `json:"isSpare,omitempty"`
}

// Assignment is the argument of [Assign].
type Assignment struct {
	Spare     Process `json:"spare"`
	InPlaceOf Process `json:"inPlaceOf"`
}

// Started is a process that [Start] has started.
type Started struct {
	Process Process `json:"process"`
	Engine  string  `json:"engine"`
}

// StackSecrets is a stack's secrets provider.
type StackSecrets struct {
	Stack   records.Stack              `json:"stack"`
	Secrets apitype.SecretsProvidersV1 `json:"secrets"`
}

// Secret is one ciphertext or plaintext, with the secrets provider that is to decrypt or encrypt it.
type Secret struct {
	Secrets apitype.SecretsProvidersV1 `json:"secrets"`
	Text    string                     `json:"text"`
}

// Progress has the job show a line in place of the last one, if it has a terminal. An empty line ends that.
const Progress Method[string, None] = "progress"

// What the host asks of the job because only the job has the cache of catalogs and the providers' credentials. A catalog
// says which resource types of a provider can carry plunge's ownership tags.
const (
	// Catalog returns a catalog from the cache. If the result is nil, the host has to ask the provider.
	Catalog Method[protocol.CatalogKey, *markers.Catalog] = "catalog"
	// KeepCatalog adds a catalog to the cache.
	KeepCatalog Method[CatalogToKeep, None] = "keep-catalog"
	// List has the job list objects in the cloud, with a provider's credentials.
	List Method[ListRequest, listers.Listing] = "list"
)

// CatalogToKeep is the argument of [KeepCatalog].
type CatalogToKeep struct {
	Key     protocol.CatalogKey `json:"key"`
	Catalog *markers.Catalog    `json:"catalog"`
}

// ListRequest asks for a listing with the environment of a plugin's process.
type ListRequest struct {
	Plugin  int             `json:"plugin"`
	Request listers.Request `json:"request"`
}
