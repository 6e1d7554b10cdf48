package listers

import (
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// gcpOwnLists are the types that are also listed by their own service, which does not lag as Cloud Asset Inventory does.
const gcpOwnLists = "google_pubsub_subscription google_pubsub_topic google_storage_bucket"

// gcpCloud is the [cloud] of the gcp provider, which lists objects by their full resource names, such as
// //pubsub.googleapis.com/projects/shop/topics/news.
type gcpCloud struct{ inProvidersScope }

func (gcpCloud) parse(ref string, scope Scope) (string, Scope) {
	service, name, _ := strings.Cut(strings.TrimPrefix(ref, "//"), ".googleapis.com/")
	if name == "" {
		return "", scope
	}
	return service + "/" + name, scope
}

// input keeps only the last segment, as the provider does, since it takes a link or a full name for most parts.
func (gcpCloud) input(part catalog.Part, name string, input Input) string {
	value := input(name)
	if part.IsWhole() {
		return value
	}
	return value[strings.LastIndex(value, "/")+1:]
}

// guesses returns the name without its service, by which the provider imports most types.
func (gcpCloud) guesses(_, name string) []string {
	_, relative, _ := strings.Cut(name, "/")
	return []string{relative}
}

// GCPInventoryTypes returns the types that Cloud Asset Inventory is known to list.
func GCPInventoryTypes() (types []string) {
	for entry := range catalog.All("google_") {
		if entry.Listed {
			types = append(types, entry.Type)
		}
	}
	return types
}
