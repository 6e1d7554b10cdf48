package memstore

import (
	"testing"

	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Store { return New() })
}
