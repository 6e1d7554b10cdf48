package stacks

import (
	"context"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// This file is about the commands that move a stack: adopt takes it from stock Pulumi into records, eject hands it
// back, rename gives it another name, and restore an earlier state. Each writes a `handover` record before it changes the state, and removes it
// afterwards. While that record is there no run changes the stack, and if the command is interrupted, running it again
// finishes the move.

// MoveKind tells the commands that move a stack apart.
type MoveKind int

// The kinds of move.
const (
	// UnknownMove is a move whose command this release does not recognise.
	UnknownMove MoveKind = iota
	// AdoptCheckpoint turns the stack's own stock checkpoint into records.
	AdoptCheckpoint
	// AdoptFile turns a file, such as one from `pulumi stack export`, into records.
	AdoptFile
	// Eject turns the records back into a stock checkpoint.
	Eject
	// Rename copies the records to another stack name, and removes the old stack.
	Rename
	// Restore gives the stack the state that it had at an earlier point.
	Restore
	// MoveResources gives some of the stack's resources to another stack, or takes some from one.
	MoveResources
)

// Move is one adoption, ejection, rename or restore of a whole stack, or one move of resources between two stacks.
type Move struct {
	Kind MoveKind
	// From is set for an ejection and a rename, and To for a rename.
	From, To records.Stack
	// Command is the command line that finishes the move. [ParseMove] works out the fields above from it, so its
	// wording is part of the stored format.
	Command string
	// Resources are those that leave the stack, each with all that is below it. The source of a [MoveResources] has them,
	// and so does that of a [Rename] once its copy is complete.
	Resources []resource.URN
}

const adoptPrefix, ejectPrefix, renamePrefix = "plunge stack adopt --stack ", "plunge stack eject --stack ", "plunge stack rename --stack "

const restorePrefix = "plunge restore --stack "

// Adoption returns the adoption of a stack's own checkpoint.
func Adoption(name records.Stack) Move {
	return Move{Kind: AdoptCheckpoint, Command: adoptPrefix + name.QualifiedName()}
}

// AdoptionOfFile returns the adoption of an export. The file's name has to be quoted for a shell already.
func AdoptionOfFile(name records.Stack, file string) Move {
	return Move{Kind: AdoptFile, Command: Adoption(name).Command + " --file " + file}
}

// Ejection returns the move that hands a stack back to stock Pulumi.
func Ejection(name records.Stack) Move {
	return Move{Kind: Eject, From: name, Command: ejectPrefix + name.QualifiedName()}
}

// Renaming returns the move of a stack to another name.
func Renaming(from, to records.Stack) Move {
	return Move{Kind: Rename, From: from, To: to, Command: renamePrefix + from.QualifiedName() + " " + to.QualifiedName()}
}

// Restoring returns the move of a stack to an earlier state. A restore to any other point finishes it too.
func Restoring(name records.Stack, to protocol.Point) Move {
	return Move{Kind: Restore, Command: restorePrefix + name.QualifiedName() + " " + to.String()}
}

// ParseMove returns the move that a `handover` record stands for, or nil if the record is nil or closes nothing.
func ParseMove(record *records.Record) *Move {
	if record == nil || record.IsAnnouncement {
		return nil
	}
	move := &Move{Command: record.Name, Resources: record.Moving}
	if rest, ok := strings.CutPrefix(move.Command, adoptPrefix); ok {
		if move.Kind = AdoptCheckpoint; strings.Contains(rest, " --file ") {
			move.Kind = AdoptFile
		}
	} else if rest, ok := strings.CutPrefix(move.Command, ejectPrefix); ok {
		move.Kind, move.From = Eject, parseQualifiedName(rest)
	} else if rest, ok := strings.CutPrefix(move.Command, renamePrefix); ok {
		from, to, _ := strings.Cut(rest, " ")
		move.Kind, move.From, move.To = Rename, parseQualifiedName(from), parseQualifiedName(to)
	} else if strings.HasPrefix(move.Command, restorePrefix) {
		move.Kind = Restore
	} else if strings.HasPrefix(move.Command, moveResourcesPrefix) {
		move.Kind = MoveResources
	}
	return move
}

func parseQualifiedName(text string) records.Stack {
	project, name, _ := strings.Cut(strings.TrimPrefix(text, diy.Organization+"/"), "/")
	return records.Stack{Project: project, Name: name}
}

// IsFinishedBy reports whether carrying out wanted would finish m, an unfinished move of the same stack. It is false if
// m is nil. File names are not compared, since the user may have moved the file that was being adopted.
func (m *Move) IsFinishedBy(wanted Move) bool {
	return m != nil && m.Kind == wanted.Kind && m.From == wanted.From && m.To == wanted.To
}

// Record returns the `handover` record of a move.
func (m *Move) Record() *records.Record {
	return &records.Record{Kind: records.KindHandover, Name: m.Command, Moving: m.Resources}
}

// UnfinishedMove returns the move that was under way or had been interrupted when the records were read, or nil.
func (s *Stack) UnfinishedMove() *Move {
	return ParseMove(s.Ledger.Stored(s.Name.Key(records.KindHandover, "")))
}

// BeginMove writes the record that keeps runs off the stack until the move is finished.
func (s *Stack) BeginMove(ctx context.Context, move Move) error {
	return s.Ledger.Close(ctx, move.Record())
}
