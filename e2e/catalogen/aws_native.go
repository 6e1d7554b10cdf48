package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// nativeEntries returns an entry for each of aws-native's types. Its ID is Cloud Control's: the primary identifier's parts, joined by "|".
func (r *awsReference) nativeEntries(modules string) (entries []catalog.Entry, _ error) {
	resources, err := readSDK(modules, "aws-native")
	for _, resource := range resources {
		t, isKnown := r.cloudFormation[squashed(resource.module+resource.name)]
		if !isKnown {
			continue
		}
		entry := catalog.Entry{Type: t.Type, Token: resource.token}
		var parts []idPart
		for _, property := range t.PrimaryIdentifier {
			input := resource.inputLike(property)
			parts = append(parts, idPart{names: []string{property}, input: input, isARN: input == "" && strings.HasSuffix(squashed(property), "arn")})
		}
		format := cmp.Or(t.ARN, r.formatByName(resource))
		form, isListed, ok := r.form(parts, "|", format, func(variable string, isLast bool) string {
			if !strings.HasSuffix(idWord(variable), "name") {
				return ""
			} else if isLast {
				return cmp.Or(resource.inputLike(variable), resource.inputLike(resource.name+"Name"), resource.inputLike("name"))
			}
			return resource.inputLike(variable)
		})
		if ok && len(parts) > 0 {
			hasTags := slices.ContainsFunc(resource.inputs, func(input string) bool { return strings.HasSuffix(squashed(input), "tags") })
			entry.Forms, entry.Listed, entry.Shown = []catalog.Form{form}, isListed && hasTags, catalog.BySchema
		}
		entries = append(entries, entry)
	}
	return entries, err
}

// serviceOf returns the service in the ARNs of one of aws-native's modules. That is the one that most of its types with a format have.
func (r *awsReference) serviceOf(module string) string {
	counts, service := map[string]int{}, module
	for _, t := range r.cloudFormation {
		if strings.HasPrefix(strings.ToLower(t.Type), "aws::"+module+"::") && t.ARN != "" {
			counts[t.ARN.field(2)]++
		}
	}
	for name, count := range counts {
		if count > counts[service] || count == counts[service] && name < service {
			service = name
		}
	}
	return service
}

// formatByName returns the format of the ARN that is named as the resource is, or as the end of it, or "".
func (r *awsReference) formatByName(resource sdkResource) (format arnFormat) {
	longest := 0
	for _, kind := range r.kindsOf(r.serviceOf(resource.module)) {
		if key := stem(kind.Key); strings.HasSuffix(stem(resource.name), key) && len(key) > longest {
			format, longest = kind.Format, len(key)
		}
	}
	return format
}
