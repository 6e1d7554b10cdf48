package autoname

import "fmt"

// Order is the user's choice of how objects with stable names are replaced.
type Order string

// The orders.
const (
	// ByDependents deletes first where nothing depends on the resource, and otherwise creates first.
	ByDependents Order = ""
	CreateFirst  Order = "create-first"
	DeleteFirst  Order = "delete-first"
)

// ParseOrder reads an order. An empty text is [ByDependents].
func ParseOrder(text string) (Order, error) {
	if order := Order(text); order == ByDependents || order == CreateFirst || order == DeleteFirst {
		return order, nil
	}
	return "", fmt.Errorf("set it to %s or %s, or leave it unset", CreateFirst, DeleteFirst)
}

// KeepsName reports whether a replacement is to have the old object's name, for which that object has to be deleted first.
// The engine would then see no change in the dependents that refer to the object by name, and so would not attach them to the new one.
func (o Order) KeepsName(hasDependents bool) bool {
	return o == DeleteFirst || o == ByDependents && !hasDependents
}
