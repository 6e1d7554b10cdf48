package link

import (
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// What the job asks of the host to report on stacks. None of it changes anything.
const (
	Status   Method[records.Stack, report.Status]        = "status"
	Overview Method[None, report.Overview]               = "overview"
	Audit    Method[protocol.AuditRequest, report.Audit] = "audit"
)
