package protocol

import "github.com/blang/semver"

// PluginSpec says which plugin a provider's state asks for.
type PluginSpec struct {
	Name        string          `json:"name"`
	Version     *semver.Version `json:"version,omitempty"`
	DownloadURL string          `json:"downloadURL,omitempty"`
	// EnvMappings gives the process the value of each key's variable, under the name that the key maps to.
	EnvMappings map[string]string `json:"envMappings,omitempty"`
	// Env is added to its environment.
	Env []string `json:"env,omitempty"`
}

// CatalogKey names what one version of a provider says of its types.
type CatalogKey struct {
	Package string `json:"package"`
	Version string `json:"version"`
	// Parameters is a digest of those that the plugin was given, if any.
	Parameters string `json:"parameters,omitempty"`
}

// MissingPlugin says that the job does not have a provider's plugin.
type MissingPlugin struct {
	Cause string `json:"cause"`
	// Install is the command that installs it.
	Install string `json:"install"`
}

func (m *MissingPlugin) Error() string { return m.Cause + ", or install it with: " + m.Install }
