package listers

import (
	"slices"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// This file works out IDs from the catalog's forms, in the same way for AWS, Azure and Google Cloud. What differs between them is a [cloud].

// cloud has the rules that hold for all types of one cloud, those that the catalog lacks included.
type cloud interface {
	// parse returns the part of a listed object's name that a form describes, or "" if it is not one of this cloud's. home is scope, with
	// what the name says about where the object is.
	parse(ref string, scope Scope) (name string, home Scope)
	// homeOf returns where a create with those inputs would put its object.
	homeOf(input Input, scope Scope) Scope
	// input returns the value that an input gives to a part of an ID.
	input(part catalog.Part, name string, input Input) string
	// finish returns the ID by which a provider that works in scope reads an object in home.
	finish(id string, home, scope Scope) string
	// guesses returns the IDs that a listed object could have, whatever its type.
	guesses(ref, name string) []string
}

// formRules are the rules of one type of a [cloud].
type formRules struct {
	catalog.Entry
	cloud cloud
}

func (r formRules) listed() bool { return r.Listed }

func (r formRules) readingsOf(ref string, input Input, scope Scope) (readings Readings) {
	name, home := r.cloud.parse(ref, scope)
	if name == "" {
		return readings
	}
	add := func(ids *[]string, id string) {
		if id = r.cloud.finish(id, home, scope); id != "" && !slices.Contains(readings.IDs, id) && !slices.Contains(*ids, id) {
			*ids = append(*ids, id)
		}
	}
	form, values := r.formFor(name)
	if values != nil {
		values["ARN"] = ref
		for _, id := range form.IDShapes() {
			add(&readings.IDs, id.Fill(func(part catalog.Part) string { return r.valueOf(part, form, values, input, home) }))
		}
	}
	for _, guess := range r.cloud.guesses(ref, name) {
		add(&readings.Guesses, guess)
	}
	// A listed type that has no form to compare with is read by the listed name itself.
	if r.Listed && (len(r.Forms) == 0 || r.Forms[0].Listed == "") {
		readings.Guesses, readings.IsFormless = readings.Guesses[:1], true
	}
	return readings
}

// formFor returns the first form that a listed name has, and the values of its parts. Those are nil if there is no such form.
func (r formRules) formFor(name string) (catalog.Form, map[string]string) {
	for _, form := range r.Forms {
		if values, ok := form.Listed.Match(name); ok && form.Listed != "" {
			return form, values
		}
	}
	return catalog.Form{}, nil
}

// valueOf returns the value of a part of an ID, or "". That comes from the listed name if it has one, and otherwise from the inputs or from
// where the object is.
func (r formRules) valueOf(part catalog.Part, form catalog.Form, listed map[string]string, input Input, home Scope) string {
	if value := listed[part.Name()]; value != "" {
		return value
	}
	if part == "ARN" && form.Listed != "" {
		return wholeARN(form).Fill(func(inner catalog.Part) string { return r.valueOf(inner, catalog.Form{}, nil, input, home) })
	}
	for _, choice := range part.Choices() {
		value := home.part(choice)
		if catalog.IsInput(choice) {
			value = r.cloud.input(part, choice, input)
		}
		if value != "" {
			return value
		}
	}
	return ""
}

// readByName tries idFor with every input and the scope set. If that gives no ID, no real inputs will.
func (r formRules) readByName() bool {
	return r.idFor(func(...string) string { return "x" }, Scope{Partition: "x", Region: "x", Zone: "x", Account: "x"}) != ""
}

func (r formRules) idFor(input Input, scope Scope) string {
	home := r.cloud.homeOf(input, scope)
	for _, form := range r.Forms {
		if id := form.IDShapes()[0].Fill(func(part catalog.Part) string { return r.valueOf(part, form, nil, input, home) }); id != "" {
			return r.cloud.finish(id, home, scope)
		}
	}
	return ""
}

// part returns the value of a part of a [catalog.Shape] that follows from where an object is, and "" for any other.
func (s Scope) part(name string) string {
	switch name {
	case "PARTITION":
		return s.Partition
	case "REGION":
		return s.Region
	case "ZONE":
		return s.Zone
	case "ACCOUNT":
		return s.Account
	case "DOMAIN":
		return awsDomainOf(s.Partition)
	}
	return ""
}
