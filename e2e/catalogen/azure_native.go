package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// azureNativeEntries returns an entry for each of azure-native's types, under each token that it has had.
//
// The provider's ID is Resource Manager's own, so a listing needs no form. The SDK does not have a type's path, which an ID from the inputs
// needs, so that is taken from the same type among the azurerm entries.
func azureNativeEntries(modules string, bridged []catalog.Entry) (entries []catalog.Entry, _ error) {
	resources, err := readSDK(modules, "azure-native")
	var paths [][]string
	for _, entry := range bridged {
		if strings.HasPrefix(entry.Type, "azurerm_") && len(entry.Forms) > 0 {
			paths = append(paths, strings.Split(string(entry.Forms[0].Listed), "/")[1:])
		}
	}
	seen := map[string]bool{}
	for _, r := range resources {
		seen[r.token] = true
	}
	for _, r := range resources {
		entry := catalog.Entry{Listed: isTracked(r), Shown: catalog.BySchema}
		if path := azureNativePath(r, paths); path != "" {
			entry.Forms = []catalog.Form{{Listed: path}}
		}
		if !entry.Listed && len(entry.Forms) == 0 {
			entry.Shown = ""
		}
		for _, token := range append([]string{r.token}, r.aliases...) {
			if token == r.token || !seen[token] && entry.Shown != "" {
				entry.Type, entry.Token, seen[token] = token, token, true
				entries = append(entries, entry)
			}
		}
	}
	return entries, err
}

// isTracked reports whether Resource Manager tracks, and so lists, a type's objects. Such a type has a resource group, a location and tags.
func isTracked(r sdkResource) bool {
	return slices.Contains(r.inputs, "resourceGroupName") && slices.Contains(r.inputs, "location") && slices.Contains(r.inputs, "tags")
}

var requiredArgument = regexp.MustCompile(`(?m)^    (\w+): `)

// azureNativePath returns the shape of a type's ID, or "" unless exactly one of the paths fits it.
func azureNativePath(r sdkResource, paths [][]string) catalog.Shape {
	// The function that gets an object takes the parts of its path.
	getter, _ := os.ReadFile(filepath.Join(filepath.Dir(r.path), "get"+r.name+".d.ts"))
	_, arguments, _ := strings.Cut(string(getter), "export interface Get"+r.name+"Args")
	arguments, _, _ = strings.Cut(arguments, "\n}")
	parameters := allGroups(requiredArgument, arguments)
	// The object's own name is the one that a program may leave out.
	own, hasName := only(parameters, func(name string) bool { return !slices.Contains(r.required, name) && slices.Contains(r.inputs, name) })
	if !hasName || !slices.Contains(parameters, "resourceGroupName") {
		return ""
	}
	var fitting []string
	for _, path := range paths {
		if len(path) == 4+2*len(parameters) && len(path) >= 8 && isSameAzureType(r, path[5], path[len(path)-2], own) {
			if shape := withParameters(path, parameters, own); shape != "" && !slices.ContainsFunc(fitting, func(s string) bool { return strings.EqualFold(s, shape) }) {
				fitting = append(fitting, shape)
			}
		}
	}
	if len(fitting) != 1 {
		return ""
	}
	return catalog.Shape(fitting[0])
}

// isSameAzureType reports whether a resource is the type with that namespace and last word, such as Microsoft.Sql and servers. A module is
// named after its namespace, or was so once.
func isSameAzureType(r sdkResource, namespace, word, nameInput string) bool {
	_, module, _ := strings.Cut(strings.ToLower(namespace), ".")
	inModule := r.module == module || slices.ContainsFunc(r.aliases, func(alias string) bool { return strings.HasPrefix(alias, "azure-native:"+module+":") })
	name := stem(r.name)
	return inModule && (name == stem(word) || stem(word) == stem(r.module+r.name) || name == stem(module+word) && namesWord(strings.TrimSuffix(nameInput, "Name"), word))
}

// withParameters returns a path with azure-native's inputs as its parts, or "" if one of its parents has no input.
func withParameters(path, parameters []string, own string) string {
	path = slices.Clone(path)
	path[3], path[len(path)-1] = "{resourceGroupName}", "{"+own+"}"
	for i := 7; i < len(path)-1; i += 2 {
		parent, ok := only(parameters, func(name string) bool {
			return name != own && name != "resourceGroupName" && namesWord(strings.TrimSuffix(name, "Name"), path[i-1])
		})
		if !ok {
			return ""
		}
		path[i] = "{" + parent + "}"
	}
	return "/" + strings.Join(path, "/")
}
