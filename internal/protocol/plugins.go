package protocol

import "github.com/blang/semver"

// PluginSpec describes the plugin that a provider resource in the state needs. The host sends it to have the job find
// that plugin, in a command such as `plunge audit` that has no engine to start providers.
type PluginSpec struct {
	Name        string          `json:"name"`
	Version     *semver.Version `json:"version,omitempty"`
	DownloadURL string          `json:"downloadURL,omitempty"`
	// EnvMappings is the provider's envVarMappings option. For each entry, if the job has the environment variable that
	// the key names, the plugin gets its value under the name that the key maps to.
	EnvMappings map[string]string `json:"envMappings,omitempty"`
	// Env has further variables for the plugin's environment, each as NAME=value.
	Env []string `json:"env,omitempty"`
}

// CatalogKey identifies a catalog, which says which resource types of one version of a provider can carry plunge's
// ownership markers in their tags or labels. The job caches catalogs under this key.
type CatalogKey struct {
	Package string `json:"package"`
	Version string `json:"version"`
	// Parameters is a digest of a parameterized provider's parameters. It is empty for any other provider.
	Parameters string `json:"parameters,omitempty"`
}

// MissingPlugin is the error for a provider's plugin that is not installed where the job runs.
type MissingPlugin struct {
	// Cause says which plugin is missing, and ends with one thing to try. The error's text offers Install as the other.
	Cause string `json:"cause"`
	// Install is the command that installs it.
	Install string `json:"install"`
}

func (m *MissingPlugin) Error() string { return m.Cause + ", or install it with: " + m.Install }
