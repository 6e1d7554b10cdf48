package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

const azureUUID = "11111111-1111-1111-1111-111111111111"

var azureConfig = map[string]string{
	"subscriptionId": azureUUID, "tenantId": azureUUID, "clientId": azureUUID, "clientSecret": "none", "useCli": "false",
	"resourceProviderRegistrations": "none", "features": "[{}]",
}

// proposeForAzure reads the type's example of an ID. That is a path in which each word, such as "servers", is followed by a name.
func proposeForAzure(t *terraformType) *proposal {
	examples := t.sdk.exampleIDs()
	if len(examples) == 0 || !strings.HasPrefix(examples[0], "/subscriptions/") || strings.ContainsAny(examples[0], "|;") {
		return nil
	}
	segments := strings.Split(strings.Trim(examples[0], "/"), "/")
	last := len(segments) - 1
	// An extension, such as a lock, can be on an object of any type, and so has no one shape.
	if len(segments)%2 != 0 || strings.Count(examples[0], "/providers/") > 1 {
		return nil
	}
	if len(segments) > 2 && strings.EqualFold(segments[2], "resourceGroups") {
		segments[2] = "resourceGroups"
	}
	shape, sample := slices.Clone(segments), slices.Clone(segments)
	shape[1], sample[1] = "{ACCOUNT}", azureUUID
	for i := 3; i <= last; i += 2 {
		if segments[i-1] != "providers" && (segments[i] != "default" || i == last && t.isInput("name")) {
			shape[i], sample[i] = "{"+azurePartFor(t, segments, i)+"}", t.sample(i/2)
		}
	}
	id := "/" + strings.Join(sample, "/")
	return &proposal{id: id, conclude: func(entry *catalog.Entry, a answer) {
		// The provider may first ask for the object's parent, but only once it has accepted the ID.
		if a.Request.Path == "" {
			return
		}
		entry.Forms, entry.Shown = []catalog.Form{{Listed: catalog.Shape("/" + strings.Join(shape, "/"))}}, catalog.ByProvider
		if parent := azureParentInput(t, segments); parent != "" {
			entry.Forms = append(entry.Forms, catalog.Form{IDs: []catalog.Shape{catalog.Shape("{" + parent + "*}/" + shape[last-1] + "/" + shape[last])}})
		}
		// Resource Manager lists the objects that it tracks: those at the top of a resource group, and the children that have a location.
		_, hasLocation := t.attributes["location"]
		entry.Listed = t.attributes["tags"].Optional && (hasLocation || len(segments) == 8 && segments[2] == "resourceGroups")
	}}
}

// azurePartFor returns the part of a shape for the name at segments[i].
func azurePartFor(t *terraformType, segments []string, i int) string {
	word, last := segments[i-1], len(segments)-1
	inputs := slices.DeleteFunc(t.requiredInputs("_name"), func(name string) bool { return name == "resource_group_name" })
	input, isFound := only(inputs, func(name string) bool { return namesWord(strings.TrimSuffix(name, "_name"), word) })
	switch {
	case i == last && t.isInput("name"):
		return "name"
	case i == 3 && t.isInput("resource_group_name"):
		return "resourceGroupName"
	case isFound:
		return camelCase(input)
	case i == 7 && i < last:
		// The parent is often named as the type begins, as api_management_name is for azurerm_api_management_api.
		if input, isFound = only(inputs, func(name string) bool { return beginsType(t, strings.TrimSuffix(name, "_name")) }); isFound {
			return camelCase(input)
		}
	}
	return strings.ToUpper(word)
}

// azureParentInput returns the input that has the ID of the object's parent, or "".
func azureParentInput(t *terraformType, segments []string) string {
	if t.isInput("resource_group_name") || len(segments) < 10 {
		return ""
	}
	inputs := t.requiredInputs("_id")
	byWord, _ := only(inputs, func(name string) bool { return namesWord(strings.TrimSuffix(name, "_id"), segments[len(segments)-4]) })
	byType, _ := only(inputs, func(name string) bool { return beginsType(t, strings.TrimSuffix(name, "_id")) })
	// A child with no input for its resource group has to be given its parent's ID.
	sole, _ := only(inputs, func(string) bool { return true })
	return camelCase(cmp.Or(byWord, byType, sole))
}

// namesWord reports whether the name of an input, such as "zone", goes with a word of an ID, such as "dnsZones".
func namesWord(input, word string) bool { return eitherEndsWith(stem(input), stem(word)) }

func beginsType(t *terraformType, name string) bool {
	return strings.HasPrefix(t.name, "azurerm_"+name+"_")
}
