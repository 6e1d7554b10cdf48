package azblob

import (
	"path"
	"strings"

	"github.com/plunge-iac/plunge/internal/remote"
)

// locationOf returns the [remote.Bucket.Location] of the container that has this URL. In an Azure cloud it is
// the account's usual host name, even if the URL has another, such as that of a private link.
func locationOf(containerURL string) string {
	account := path.Dir(remote.LocationOf(containerURL))
	if _, isAzure := cloudOf(containerURL); !isAzure {
		return account
	}
	name, _, _ := strings.Cut(account, ".")
	if _, domain, found := strings.Cut(hostOf(containerURL), ".core."); found {
		return name + ".blob.core." + domain
	}
	return name + ".blob.core.windows.net"
}
