package link

import (
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// What the job asks of the host about the rules that `plunge protect` keeps with a stack. ShowProtection changes nothing.
const (
	ShowProtection   Method[records.Stack, records.Protection]                    = "show-protection"
	ChangeProtection Method[protocol.ProtectionChange, protocol.ProtectionResult] = "change-protection"
)
