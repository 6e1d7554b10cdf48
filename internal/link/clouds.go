package link

import (
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
)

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
