package settings

import (
	"regexp"
	"strings"
)

// Catalogs maps the names of the PLUNGE_<PACKAGE>_CACHE and PLUNGE_<PACKAGE>_METADATA variables to their values. A catalog
// is what plunge has learned of a provider's resource types from its schema or metadata.
type Catalogs map[string]string

// Catalog says where one provider package's description of its types is kept. Either path may be empty.
type Catalog struct {
	CacheFolder string
	// MetadataFile is a local copy of the provider's metadata.json, which plunge otherwise downloads. MetadataVariable is the
	// variable that names it, for messages.
	MetadataFile, MetadataVariable string
}

var catalogVariable = regexp.MustCompile(`^PLUNGE_.+_(CACHE|METADATA)$`)

func (v variables) catalogs() Catalogs {
	catalogs := Catalogs{}
	for name := range v.env.All() {
		if catalogVariable.MatchString(name) {
			catalogs[name] = v.text(name)
		}
	}
	return catalogs
}

// For returns the settings of a package, such as "azure-native".
func (c Catalogs) For(pkg string) Catalog {
	prefix := "PLUNGE_" + strings.ToUpper(strings.ReplaceAll(pkg, "-", "_"))
	return Catalog{CacheFolder: c[prefix+"_CACHE"], MetadataFile: c[prefix+"_METADATA"], MetadataVariable: prefix + "_METADATA"}
}
