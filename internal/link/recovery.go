package link

import (
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// What a job that has saved results asks of the host, before [Recover].
const (
	IdentifyStore Method[None, protocol.StoreStamp] = "identify-store"
	// CanRecover says whether a stack is in a state to take any results.
	CanRecover Method[RecoveryTarget, bool] = "can-recover"
)

// RecoveryTarget is the stack that saved results are for.
type RecoveryTarget struct {
	Stack records.Stack `json:"stack"`
}
