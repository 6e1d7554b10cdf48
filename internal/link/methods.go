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
// longer work together safely. They can still open a link, and so each can be refused by name. The first release has none.
const Revision = 2

// Mismatch refuses a job and a host that cannot work together. other says who the other side is.
func Mismatch(other string) *refusal.Error {
	return refusal.New(refusal.VersionMismatch, "%s is of another release, and cannot work with this one", other).
		WithFix("Nothing was changed. Run the same version of plunge and plunged.")
}

// What the job asks of the host.
const (
	// Hello comes first.
	Hello Method[Greeting, Welcome] = "hello"
	// Backend tunnels one HTTP connection of the CLI's.
	Backend Method[None, None] = "backend"
	// Engine tunnels one gRPC connection that the engine has made to a provider.
	Engine Method[Plugin, None]                                = "engine"
	Adopt  Method[protocol.HandoverRequest, protocol.Handover] = "adopt"
	Eject  Method[protocol.HandoverRequest, protocol.Handover] = "eject"
	// Recover gives the number of records that it has written.
	Recover Method[protocol.Unstored, int] = "recover"
	// PlanRetag plans a claim or a release, and ApplyRetag carries that plan out.
	PlanRetag  Method[protocol.RetagRequest, protocol.RetagReport] = "plan-remarking"
	ApplyRetag Method[None, protocol.RetagReport]                  = "apply-remarking"
	// Conceal masks the stack's secrets in a text that the job is about to print. Only the host knows them all.
	Conceal Method[string, string] = "conceal"
	// AwaitEnd returns when another run has ended.
	AwaitEnd Method[refusal.Blocker, None] = "await-end"
	// Stopping says that the run has been told to stop, so the host is not to wait long for its store.
	Stopping Method[None, None] = "stopping"
	// Finish comes last, when the CLI has ended.
	Finish Method[None, protocol.Outcome] = "finish"
)

// What the host asks of the job.
const (
	// Dial tunnels a connection to a provider's process.
	Dial Method[Process, None] = "dial"
	// FindPlugin finds a provider's executable, in a session that has no CLI.
	FindPlugin Method[protocol.PluginSpec, Plugin] = "find-plugin"
	// Start starts a provider's process, which lasts until the stream closes.
	Start       Method[Launch, Started]                           = "start"
	StackOpened Method[StackSecrets, None]                        = "stack-opened"
	NewSecrets  Method[records.Stack, apitype.SecretsProvidersV1] = "new-secrets"
	Decrypt     Method[Secret, string]                            = "decrypt"
	Encrypt     Method[Secret, string]                            = "encrypt"
	// Notify has the job print a line at once.
	Notify Method[string, None] = "notify"
	// Log has the job print one line of the host's debug log. The host sends none unless the settings ask for them.
	Log Method[string, None] = "log"
	// Signal passes on a signal that was meant for a script which has ended.
	Signal Method[int, None] = "signal"
	// InterruptStalled interrupts a CLI that would wait for ever. Unlike a user's signal, it lets --wait try again.
	InterruptStalled Method[None, None] = "interrupt-stalled"
)

// Greeting opens a session.
type Greeting struct {
	Protocol int               `json:"protocol"`
	Revision int               `json:"revision"`
	Store    string            `json:"store"`
	Token    string            `json:"token"`
	Settings protocol.Settings `json:"settings"`
	// Waivers lists the bucket's settings that the job goes on without.
	Waivers string `json:"waivers,omitempty"`
	// Changes is set for a command that is sure to write to the store.
	Changes bool `json:"changes,omitempty"`
	// History is sent for a command that reads it.
	History protocol.History `json:"history,omitzero"`
}

// Welcome answers a greeting.
type Welcome struct {
	// Warnings are about the store.
	Warnings []string `json:"warnings,omitempty"`
}

// Process is the job's number for a provider's process.
type Process int

// Plugin is a way to run a provider.
type Plugin struct {
	// ID is the job's number for it.
	ID   int    `json:"id"`
	Path string `json:"path"`
	// Process is the one that the engine has started through a stub. If it is zero, the engine
	// attaches instead, and each of its instances needs a process from [Start].
	Process Process `json:"process,omitempty"`
	// Version is set if the engine, left to itself, would use the plugin for that version only.
	Version string `json:"version,omitempty"`
	// Missing is set, and nothing else, if [FindPlugin] has not found the plugin.
	Missing *protocol.MissingPlugin `json:"missing,omitempty"`
}

// Launch asks for a process of a plugin.
type Launch struct {
	Plugin int `json:"plugin"`
	// Engine is the address that the provider is given. If it is empty, the job stands in for the engine.
	Engine string `json:"engine,omitempty"`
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

// Secret is one ciphertext or plaintext.
type Secret struct {
	Secrets apitype.SecretsProvidersV1 `json:"secrets"`
	Text    string                     `json:"text"`
}

// Progress has the job show a line in place of the last one, if it has a terminal. An empty line ends that.
const Progress Method[string, None] = "progress"

// What the host asks of the job because it takes the job's cache, or a provider's credentials.
const (
	// Catalog gives nil where the host has to ask the provider.
	Catalog     Method[protocol.CatalogKey, *markers.Catalog] = "catalog"
	KeepCatalog Method[CatalogToKeep, None]                   = "keep-catalog"
	List        Method[ListRequest, listers.Listing]          = "list"
)

// CatalogToKeep is for the job's cache.
type CatalogToKeep struct {
	Key     protocol.CatalogKey `json:"key"`
	Catalog *markers.Catalog    `json:"catalog"`
}

// ListRequest asks for a listing with the environment of a plugin's process.
type ListRequest struct {
	Plugin  int             `json:"plugin"`
	Request listers.Request `json:"request"`
}
