package stacks

import (
	"context"
	"strings"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/records"
)

// This file is about the commands that move a stack: between stock Pulumi and plunge, or to another name. Each writes a
// `handover` record first and removes it last. While that stands no run changes the stack, and if the command is
// interrupted, the same command finishes the move.

// MoveKind tells the commands that move a stack apart.
type MoveKind int

// The kinds of move.
const (
	// UnknownMove is a move that this release did not write.
	UnknownMove MoveKind = iota
	AdoptCheckpoint
	AdoptFile
	Eject
	Rename
)

// Move is one move of a stack.
type Move struct {
	Kind MoveKind
	// From is set for an ejection and a rename, and To for a rename.
	From, To records.Stack
	// Command finishes the move. Record format 1 stores only this, and [ParseMove] is the one place that reads it back.
	Command string
}

const adoptPrefix, ejectPrefix, renamePrefix = "plunge stack adopt --stack ", "plunge stack eject --stack ", "plunge stack rename --stack "

// Adoption returns the adoption of a stack's own checkpoint.
func Adoption(name records.Stack) Move {
	return Move{Kind: AdoptCheckpoint, Command: adoptPrefix + diy.QualifiedName(name)}
}

// AdoptionOfFile returns the adoption of an export. The file's name has to be quoted for a shell already.
func AdoptionOfFile(name records.Stack, file string) Move {
	return Move{Kind: AdoptFile, Command: Adoption(name).Command + " --file " + file}
}

// Ejection returns the move that hands a stack back to stock Pulumi.
func Ejection(name records.Stack) Move {
	return Move{Kind: Eject, From: name, Command: ejectPrefix + diy.QualifiedName(name)}
}

// Renaming returns the move of a stack to another name.
func Renaming(from, to records.Stack) Move {
	return Move{Kind: Rename, From: from, To: to, Command: renamePrefix + diy.QualifiedName(from) + " " + diy.QualifiedName(to)}
}

// ParseMove returns the move that a `handover` record stands for, or nil if the record is nil.
func ParseMove(record *records.Record) *Move {
	if record == nil {
		return nil
	}
	move := &Move{Command: record.Name}
	if rest, ok := strings.CutPrefix(move.Command, adoptPrefix); ok {
		if move.Kind = AdoptCheckpoint; strings.Contains(rest, " --file ") {
			move.Kind = AdoptFile
		}
	} else if rest, ok := strings.CutPrefix(move.Command, ejectPrefix); ok {
		move.Kind, move.From = Eject, parseQualifiedName(rest)
	} else if rest, ok := strings.CutPrefix(move.Command, renamePrefix); ok {
		from, to, _ := strings.Cut(rest, " ")
		move.Kind, move.From, move.To = Rename, parseQualifiedName(from), parseQualifiedName(to)
	}
	return move
}

func parseQualifiedName(text string) records.Stack {
	project, name, _ := strings.Cut(strings.TrimPrefix(text, diy.Organization+"/"), "/")
	return records.Stack{Project: project, Name: name}
}

// IsFinishedBy reports whether a move, which may be nil, is one that the wanted move would carry on with. Any
// adoption of a file carries on with another, since the user may have moved the file.
func (m *Move) IsFinishedBy(wanted Move) bool {
	return m != nil && m.Kind == wanted.Kind && m.From == wanted.From && m.To == wanted.To
}

// Record returns the `handover` record of a move.
func (m *Move) Record() *records.Record {
	return &records.Record{Kind: records.KindHandover, Name: m.Command}
}

// UnfinishedMove returns the move of the stack that is under way or was interrupted, or nil.
func (s *Stack) UnfinishedMove() *Move {
	return ParseMove(s.Ledger.Stored(s.Name.Key(records.KindHandover, "")))
}

// BeginMove writes the record that keeps runs off the stack until the move is finished.
func (s *Stack) BeginMove(ctx context.Context, move Move) error {
	s.Ledger.Stage(s.Name.Key(records.KindHandover, ""), move.Record())
	return s.Ledger.Commit(ctx)
}
