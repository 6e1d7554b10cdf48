package autoname

import "fmt"

// Order is the user's choice of how objects with stable names are replaced, from PLUNGE_REPLACE. Two objects cannot have
// one name, so a replacement that deletes first keeps the name, and one that creates first gets a [SuccessorHash].
type Order string

// The orders in which a resource can be replaced.
const (
	// ByDependents deletes first where nothing depends on the resource, and otherwise creates first.
	ByDependents Order = ""
	// CreateFirst treats every resource as if another depended on it.
	CreateFirst Order = "create-first"
	// DeleteFirst treats every resource as if nothing depended on it.
	DeleteFirst Order = "delete-first"
)

// ParseOrder reads an order. An empty text is [ByDependents].
func ParseOrder(text string) (Order, error) {
	if order := Order(text); order == ByDependents || order == CreateFirst || order == DeleteFirst {
		return order, nil
	}
	return "", fmt.Errorf("set it to %s or %s, or leave it unset", CreateFirst, DeleteFirst)
}

// KeepsName reports whether a replacement gets the old object's name, which means deleting the old object first.
//
// By default that is done only if nothing depends on the resource. A dependent that refers to the object by name would
// show no change, so the engine would not attach it to the new object.
func (o Order) KeepsName(hasDependents bool) bool {
	return o == DeleteFirst || o == ByDependents && !hasDependents
}
