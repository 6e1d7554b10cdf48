package listers

import (
	"cmp"
	"slices"
	"strings"
)

// gcpRules are the rows of gcpKinds that describe one type.
type gcpRules []gcpKind

func gcpRulesOf(native string) gcpRules {
	var r gcpRules
	for _, kind := range gcpKinds {
		if "google_"+kind.terraform == native {
			r = append(r, kind)
		}
	}
	return r
}

func gcpTypesOf(ref string) []string {
	service, name := splitAssetName(ref)
	var types []string
	for _, kind := range gcpKinds {
		if _, ok := kind.asset.match(service + "/" + name); ok {
			types = append(types, "google_"+kind.terraform)
		}
	}
	return types
}

// GCPInventoryTypes returns the types that are listed by Cloud Asset Inventory.
func GCPInventoryTypes() []string {
	var types []string
	for _, kind := range gcpKinds {
		if kind.asset != "" {
			types = append(types, "google_"+kind.terraform)
		}
	}
	return slices.Compact(types)
}

func splitAssetName(ref string) (service, name string) {
	service, name, _ = strings.Cut(strings.TrimPrefix(ref, "//"), ".googleapis.com/")
	return service, name
}

func (k gcpKind) idShape() shape {
	if k.id != relative {
		return k.id
	}
	_, name, _ := strings.Cut(string(k.asset), "/")
	return shape(name)
}

func (r gcpRules) listed() bool { return len(r) > 0 && r[0].asset != "" }

func (r gcpRules) idsOf(ref string, _ Scope) []string {
	service, name := splitAssetName(ref)
	if name == "" {
		return nil
	}
	if !r.listed() {
		return []string{name}
	}
	for _, kind := range r {
		if values, ok := kind.asset.match(service + "/" + name); ok {
			return []string{kind.idShape().fill(func(part string) string { return values[part] })}
		}
	}
	return nil
}

func (r gcpRules) readByName() bool {
	return len(r) > 0 && !slices.ContainsFunc(r[0].idShape().parts(), func(part string) bool { return !isInput(part) })
}

func (r gcpRules) idFor(input Input, scope Scope) string {
	if len(r) == 0 {
		return ""
	}
	defaults := map[string]string{"project": scope.Account, "region": scope.Region, "zone": scope.Zone}
	return r[0].idShape().fill(func(part string) string {
		// The provider takes a link or a full name for most of these, and keeps its last segment.
		value := cmp.Or(inputFor(part, input), defaults[part])
		return value[strings.LastIndex(value, "/")+1:]
	})
}
