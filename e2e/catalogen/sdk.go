package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// sdkResource is one resource class of a provider's Node SDK.
type sdkResource struct {
	token, module, name string
	// path is that of its files, without their extension.
	path string
	// properties has its inputs and outputs. required is a part of inputs.
	properties, inputs, required []string
	// aliases are the tokens that the type has had before.
	aliases []string
	// declarations is its .d.ts file, which has its documentation.
	declarations string
}

var (
	tokenPattern    = regexp.MustCompile(`__pulumiType = '([^']+)'`)
	propertyPattern = regexp.MustCompile(`resourceInputs\["(\w+)"\] = `)
	inputPattern    = regexp.MustCompile(`resourceInputs\["(\w+)"\] = .*\bargs\b`)
	requiredPattern = regexp.MustCompile(`Missing required property '(\w+)'`)
	aliasPattern    = regexp.MustCompile(`\{ type: "([^"/]+)" \}`)
)

// readSDK returns the resources of the SDK of a package, such as aws, in the order of their files.
func readSDK(modules, pkg string) (resources []sdkResource, _ error) {
	paths, err := filepath.Glob(filepath.Join(modules, "@pulumi", pkg, "*", "*.js"))
	if err != nil || len(paths) == 0 {
		return nil, fmt.Errorf("%s has no SDK for %s", modules, pkg)
	}
	for _, path := range paths {
		body, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		// The source map is most of some files.
		code, _, _ := strings.Cut(string(body), "//# sourceMappingURL")
		r := sdkResource{token: firstGroup(tokenPattern, code), path: strings.TrimSuffix(path, ".js")}
		fields := strings.Split(r.token, ":")
		if len(fields) != 3 {
			continue
		}
		declarations, err := os.ReadFile(r.path + ".d.ts")
		if err != nil {
			return nil, err
		}
		r.module, _, _ = strings.Cut(fields[1], "/")
		r.name, r.declarations = fields[2], string(declarations)
		r.properties = slices.Compact(slices.Sorted(slices.Values(allGroups(propertyPattern, code))))
		r.inputs, r.required, r.aliases = allGroups(inputPattern, code), allGroups(requiredPattern, code), allGroups(aliasPattern, code)
		resources = append(resources, r)
	}
	return resources, nil
}

var importExample = regexp.MustCompile(`(?m)pulumi import \S+ \S+ ["']?(.*?)["']?\s*$`)

// importSection returns what the documentation says of importing the resource.
func (r sdkResource) importSection() string {
	_, section, _ := strings.Cut(r.declarations, "## Import")
	section, _, _ = strings.Cut(section, "\n */")
	return section
}

// exampleIDs returns the IDs in the documentation's examples of an import.
func (r sdkResource) exampleIDs() []string { return allGroups(importExample, r.importSection()) }

// inputLike returns the resource's input that differs from name only in letter case, or "".
func (r sdkResource) inputLike(name string) string {
	input, _ := only(r.inputs, func(input string) bool { return strings.EqualFold(input, name) })
	return input
}

// documentationOf returns the comment on one of the resource's inputs.
func (r sdkResource) documentationOf(input string) string {
	_, arguments, _ := strings.Cut(r.declarations, "export interface "+r.name+"Args")
	at := regexp.MustCompile(`\n    ` + input + `\??:`).FindStringIndex(arguments)
	if at == nil {
		return ""
	}
	return arguments[max(0, strings.LastIndex(arguments[:at[0]], "/**")):at[0]]
}

// matchSDK gives each Terraform type its resource in the SDK, if that has one. The SDK does not name the Terraform types, so this goes by
// how much the properties and the names of the two have in common.
func matchSDK(types []*terraformType, resources []sdkResource) {
	stems, names := make([]map[string]bool, len(resources)), make([][2]string, len(resources))
	for i, r := range resources {
		stems[i], names[i] = stemsOf(r.properties), [2]string{squashed(r.module), squashed(r.name)}
	}
	for _, t := range types {
		_, name, _ := strings.Cut(t.name, "_")
		own, best := stemsOf(t.attributeNames()), 0.0
		delete(own, "id")
		delete(own, "timeout")
		words := strings.Split(name, "_")
		for i, r := range resources {
			module, class := names[i][0], names[i][1]
			inCommon := 0
			for _, word := range words {
				if strings.Contains(module+class, word) {
					inCommon += len(word)
				}
			}
			if inCommon == 0 {
				continue
			}
			length := len(name) - len(words) + 1
			overlap := jaccard(own, stems[i])
			score := overlap + float64(inCommon)/float64(max(length, len(class)))
			if joined := strings.Join(words, ""); joined == module+class || joined == class && strings.HasPrefix(class, module) {
				score++
			} else if strings.HasSuffix(joined, class) {
				score += 0.25
			}
			if overlap >= 0.5 && score > best {
				t.sdk, best = r, score
			}
		}
	}
}

func stemsOf(names []string) map[string]bool {
	stems := map[string]bool{}
	for _, name := range names {
		stems[stem(name)] = true
	}
	return stems
}

// jaccard returns the share of two sets' members that both have.
func jaccard(a, b map[string]bool) float64 {
	both := 0
	for member := range a {
		if b[member] {
			both++
		}
	}
	return float64(both) / float64(max(1, len(a)+len(b)-both))
}
