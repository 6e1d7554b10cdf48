package sample

import (
	"testing"

	"github.com/plunge-iac/plunge/e2e/rig"
)

func TestOfTheOtherTier(t *testing.T) { rig.Part(t, "moto") }

func TestThatSkipsItself(t *testing.T) { t.Skip("on purpose") }

func TestThatFails(t *testing.T) { t.Error("on purpose") }
