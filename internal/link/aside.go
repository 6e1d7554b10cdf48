package link

import "github.com/plunge-iac/plunge/internal/protocol"

// SetAside lists a stack's damaged keys, or moves those that the user has confirmed.
const SetAside Method[protocol.AsideRequest, []protocol.Damage] = "set-aside"
