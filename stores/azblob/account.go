package azblob

import (
	"cmp"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// accountIn returns the storage account that an endpoint names, or "". Azure has it at the start of the
// host's name, and an emulator has it as the path.
func accountIn(endpoint string) string {
	if _, isAzure := cloudOf(endpoint); isAzure {
		name, _, _ := strings.Cut(hostOf(endpoint), ".")
		return name
	}
	parsed, err := url.Parse(endpoint)
	if err != nil || strings.Contains(strings.Trim(parsed.Path, "/"), "/") {
		return ""
	}
	return strings.Trim(parsed.Path, "/")
}

// accountsNamed returns name and the account name in endpoint, leaving out whichever is empty. Outside Azure an
// endpoint's path need not be an account name, so it is taken for one only when name is empty.
func accountsNamed(name, endpoint string) []string {
	names := []string{name}
	if _, isAzure := cloudOf(endpoint); isAzure || name == "" {
		names = append(names, accountIn(endpoint))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// checkAccount refuses credentials that are for a different account than the one in the store's URL. variable is the
// environment variable that they came from, and theirs are the accounts that it names.
func (a account) checkAccount(query url.Values, variable string, theirs []string) error {
	endpoint := ""
	if query.Get("endpoint") != "" {
		endpoint = a.endpoint
	}
	for _, ours := range accountsNamed(query.Get("storage_account"), endpoint) {
		if i := slices.IndexFunc(theirs, func(name string) bool { return !strings.EqualFold(name, ours) }); i >= 0 {
			return otherAccount(variable, ours, theirs[i])
		}
	}
	return nil
}

// checkConnectionString refuses a connection string for a different account than the one in the store's URL. The SDK
// would go to the connection string's account whatever the URL says. containerURL is where it would go.
func (a account) checkConnectionString(query url.Values, containerURL string) error {
	variable := connectionVariable
	if os.Getenv(variable) == "" {
		variable = otherConnectionVariable
	}
	if err := a.checkAccount(query, variable, accountsNamed(connectionPart("AccountName"), connectionPart("BlobEndpoint"))); err != nil {
		return err
	}
	// An account of the same name in another cloud, or in an emulator, is another account.
	if ours, theirs := locationOf(a.endpoint+"/container"), locationOf(containerURL); query.Get("domain") != "" && !a.cdn && ours != theirs {
		return otherAccount(variable, ours, theirs)
	}
	return nil
}

func otherAccount(variable, ours, theirs string) error {
	return refusal.New(refusal.BackendMismatch, "the store's URL names the storage account %s, but %s names %s", ours, variable, theirs).
		WithFix("If the store is in %[1]s, unset %[2]s, or set that account's credentials.\nIf it is in %[3]s, correct the URL's storage_account, endpoint or domain.", ours, variable, theirs)
}

// accountInEnvironment returns the account for a URL that names none. With no key or SAS token set, requests go where
// the connection string says, so its account then comes before AZURE_STORAGE_ACCOUNT.
func accountInEnvironment() string {
	variable, connected := os.Getenv(accountVariable), cmp.Or(connectionPart("AccountName"), accountIn(connectionPart("BlobEndpoint")))
	if os.Getenv(keyVariable) == "" && os.Getenv(sasVariable) == "" {
		return cmp.Or(connected, variable)
	}
	return cmp.Or(variable, connected)
}
