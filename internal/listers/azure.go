package listers

import (
	"slices"
	"strings"
)

// azureRules are the rules for one Azure type. arm is its Resource Manager type, and is empty for a type that the table
// lacks.
type azureRules struct {
	arm       string
	nameInput string
}

func azureTerraformRules(native string) azureRules {
	for _, kind := range azureKinds {
		if name, ok := strings.CutPrefix(native, "azurerm_"); ok && hasWord(kind.terraform, name) {
			return azureRules{arm: kind.arm, nameInput: "name"}
		}
	}
	return azureRules{}
}

func azureNativeRules(token string) azureRules {
	fields := strings.Split(token, ":")
	if len(fields) != 3 {
		return azureRules{}
	}
	module, _, _ := strings.Cut(fields[1], "/") // An API version may follow.
	for _, kind := range azureKinds {
		if hasWord(kind.native, module+":"+fields[2]) {
			return azureRules{arm: kind.arm, nameInput: kind.nativeName}
		}
	}
	return azureRules{}
}

func (r azureRules) listed() bool { return r.arm != "" }

// idsOf gives the ID's fixed words their usual letter case. Resource Manager lists them in whatever case they were last
// sent.
func (r azureRules) idsOf(ref string, _ Scope) []string {
	if !r.listed() {
		return []string{ref}
	}
	segments := strings.Split(strings.TrimPrefix(ref, "/"), "/")
	var names []string
	for i := 1; i < len(segments); i += 2 {
		names = append(names, segments[i])
	}
	if len(names) > 2 {
		names = slices.Delete(names, 2, 3) // The provider's namespace is not a name.
	}
	if id := r.id(names); id != "" && strings.EqualFold(id, ref) {
		return []string{id}
	}
	return nil
}

// id returns the ID with those names, from the subscription down, or "" if they do not fit the type.
func (r azureRules) id(names []string) string {
	words := []string{"subscriptions", "resourceGroups"}
	if r.arm != resourceGroups {
		types := strings.Split(r.arm, "/")
		words = append(append(words, "providers/Microsoft."+types[0]+"/"+types[1]), types[2:]...)
	}
	if len(names) != len(words) || slices.Contains(names, "") {
		return ""
	}
	var id strings.Builder
	for i, word := range words {
		id.WriteString("/" + word + "/" + names[i])
	}
	return id.String()
}

// readByName is true for a top-level type, such as Sql/servers. The ID of a child, such as Sql/servers/databases, also
// needs its parent's name, and the table does not say which input has that.
func (r azureRules) readByName() bool { return strings.Count(r.arm, "/") == 1 }

func (r azureRules) idFor(input Input, scope Scope) string {
	switch {
	case !r.readByName():
		return ""
	case r.arm == resourceGroups:
		return r.id([]string{scope.Account, input(r.nameInput)})
	}
	return r.id([]string{scope.Account, input("resourceGroupName"), input(r.nameInput)})
}
