package catalog

import (
	"slices"
	"strings"
)

// This file lays the exceptions over the generated entries, and has the words in which they are written.

// An exception is something that no schema says of some types, or that the generator gets wrong.
type exception struct {
	// types are named as in [Entry.Type], with spaces between them. Each may have one "*", and so also covers types that are yet to come.
	types string
	apply func(*Entry)
}

func (x exception) covers(native string) bool {
	for pattern := range strings.FieldsSeq(x.types) {
		prefix, suffix, isWild := strings.Cut(pattern, "*")
		if rest, begins := strings.CutPrefix(native, prefix); begins && (rest == "" || isWild) && strings.HasSuffix(rest, suffix) {
			return true
		}
	}
	return false
}

func (e *Entry) apply(exceptions []exception) {
	for _, x := range exceptions {
		if x.covers(e.Type) {
			x.apply(e)
		}
	}
}

// FormsByHand returns the forms that an exception gives a type, if any does. It is for the generator, which tries them on the real provider.
func FormsByHand(native string) []Form {
	entry := Entry{Type: native}
	entry.apply(formExceptions)
	return entry.Forms
}

// listedAs takes pairs: the shape of a listed name, and those of its IDs with spaces between them.
func listedAs(pairs ...Shape) func(*Entry) {
	return func(e *Entry) {
		e.Forms, e.Listed = nil, true
		for pair := range slices.Chunk(pairs, 2) {
			form := Form{Listed: pair[0], NoRegion: strings.HasPrefix(string(pair[0]), "iam:")}
			for id := range strings.FieldsSeq(string(pair[1])) {
				form.IDs = append(form.IDs, Shape(id))
			}
			e.Forms = append(e.Forms, form)
		}
	}
}

func formedAs(id Shape) func(*Entry) {
	return func(e *Entry) { e.Forms, e.Listed = []Form{{IDs: []Shape{id}}}, false }
}

func isListed(listed bool) func(*Entry) {
	return func(e *Entry) { e.Listed = listed && len(e.Forms) > 0 && e.Forms[0].Listed != "" }
}

// named is for the types that the first release named. Each is known to fail on a name that is taken, unless a later exception says otherwise.
func named(maxLength int, others string, lower bool) func(*Entry) {
	return func(e *Entry) {
		e.Name, e.OnTakenName = Name{Unique: true, MaxLength: maxLength, Others: others, Lower: lower}, Fails
	}
}

func neverMarked(why string) func(*Entry) { return func(e *Entry) { e.NeverMarked = why } }

func expires(with ...string) func(*Entry) {
	return func(e *Entry) { e.Expires, e.ExpiresWith = true, with }
}
