package settings

import (
	"regexp"
	"strings"
)

// Catalogs holds the variables that belong to one provider package, such as PLUNGE_AZURE_NATIVE_CACHE, by their names.
type Catalogs map[string]string

// Catalog says where one provider package's description of its types is kept. Either path may be empty.
type Catalog struct {
	CacheFolder string
	// MetadataFile takes the place of a download. MetadataVariable is the variable that names it, for messages.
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
