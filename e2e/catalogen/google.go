package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

var googleConfig = map[string]string{"project": "catalog", "region": "us-central1", "zone": "us-central1-a", "accessToken": "none"}

var (
	googlePart     = regexp.MustCompile(`\{\{%?\s*(\w+)\s*\}\}`)
	googleFormat   = regexp.MustCompile("\\* `([^` ]+)`")
	googleBareName = regexp.MustCompile(`^/v\w+/f[0-9a-f]{7}\b`)
	// googleResource finds a resource's name in the path of a request.
	googleResource = regexp.MustCompile(`/((?:projects|organizations|folders)/.*)`)
)

// googleDefaults are the parts that the provider's settings fill in, if the resource does not.
var googleDefaults = map[string]string{"project": "ACCOUNT", "region": "REGION", "zone": "ZONE"}

// proposeForGoogle reads the first of the type's documented formats, such as projects/{{project}}/topics/{{name}}, which is the full one.
func proposeForGoogle(t *terraformType) *proposal {
	examples := append(allGroups(googleFormat, t.sdk.importSection()), t.sdk.exampleIDs()...)
	i := slices.IndexFunc(examples, googlePart.MatchString)
	if i < 0 {
		return nil
	}
	format, names := examples[i], allGroups(googlePart, examples[i])
	parts, samples := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		parts[i], samples[i] = googlePartFor(t, name, i == len(names)-1), t.sample(i)
	}
	// A format that begins with a part, and has none for the project, begins with the whole name of the parent or of the object.
	if strings.HasPrefix(format, "{{") && !slices.Contains(names, "project") && (len(names) > 1 || !t.isInput(names[0])) {
		within := "projects/" + t.sample(maxParts-1) + "/locations/" + t.sample(maxParts-2)
		parts[0], samples[0] = parts[0]+"*", within+"/"+camelCase(names[0])+"s/"+samples[0]
		if names[0] == "parent" && strings.HasPrefix(format, "{{parent}}/locations/") {
			samples[0] = "projects/" + t.sample(0)
		}
	}
	filled := func(values []string, before, after string) string {
		i := -1
		return googlePart.ReplaceAllStringFunc(format, func(string) string { i++; return before + values[i] + after })
	}
	return &proposal{id: filled(samples, "", ""), conclude: func(entry *catalog.Entry, a answer) {
		// Some importers take any text for the object's full name, and ask for it as it is.
		if !strings.Contains(a.Request.Text, t.sample(len(names)-1)) || googleBareName.MatchString(a.Request.Path) {
			return
		}
		form := catalog.Form{IDs: []catalog.Shape{catalog.Shape(filled(parts, "{", "}"))}}
		// The provider's request has the object's full name, which is also what Cloud Asset Inventory calls it.
		if name := firstGroup(googleResource, a.Request.Path); strings.HasSuffix(name, samples[len(samples)-1]) && hasLabels(t) {
			for i, sample := range samples {
				name = strings.Replace(name, sample, "{"+parts[i]+"}", 1)
			}
			form.Listed = catalog.Shape(googleService(a.Request.Host) + "/" + strings.NewReplacer(
				"/"+googleConfig["project"]+"/", "/{ACCOUNT}/", "/"+googleConfig["region"]+"/", "/{REGION}/").Replace(name))
		}
		entry.Forms, entry.Shown = []catalog.Form{form}, catalog.ByProvider
		if byParent := googleIDByParent(form.IDs[0]); byParent != "" {
			entry.Forms = append(entry.Forms, catalog.Form{IDs: []catalog.Shape{byParent}})
		}
	}}
}

// googlePartFor returns the part of a shape for a name in a format. The documentation's names are not always those of the arguments.
func googlePartFor(t *terraformType, name string, isLast bool) string {
	candidates := []string{name, strings.TrimSuffix(name, "_id"), name + "_id"}
	switch _, isOutput := t.attributes[name]; {
	case name == "location" || name == "region":
		candidates = append(candidates, "location", "region", "zone")
	case isLast && !isOutput:
		candidates = append(candidates, "name")
	}
	i := slices.IndexFunc(candidates, t.isInput)
	if i < 0 {
		return strings.ToUpper(name)
	}
	if fallback := googleDefaults[candidates[i]]; fallback != "" {
		return camelCase(candidates[i]) + "|" + fallback
	}
	return camelCase(candidates[i])
}

// googleIDByParent is for a type that has no input for its project. An input then has its parent's full name, which begins the ID.
func googleIDByParent(id catalog.Shape) catalog.Shape {
	parts := id.Parts()
	if len(parts) < 3 || catalog.IsInput(parts[0].Name()) || !catalog.IsInput(parts[len(parts)-2].Name()) {
		return ""
	}
	parent := parts[len(parts)-2].Name()
	_, rest, _ := strings.Cut(string(id), "{"+parent+"}")
	return catalog.Shape("{" + parent + "*}" + rest)
}

// googleService returns the service of a host, which may also name a location: us-east1-run.googleapis.com or run.us-east1.rep.googleapis.com.
func googleService(host string) string {
	label, _, _ := strings.Cut(host, ".")
	return label[strings.LastIndex(label, "-")+1:]
}

// hasLabels reports whether a type has labels, without which no listing by a marker has its objects.
func hasLabels(t *terraformType) bool {
	return t.attributes["labels"].Optional || t.attributes["resource_labels"].Optional
}
