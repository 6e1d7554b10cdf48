// Package claims claims a stack's records and writes them in a safe order, so that any number of runs can
// change one stack at once with no lock.
//
// It must not know about Pulumi's engine or its journal, how to call a provider or mark an object, nor which kind of
// store it is given. Its callers decide what each record should contain. Package lease decides which runs are alive.
//
// # Terms
//
// plunge keeps a stack's state as many small records in a key-value store, such as a bucket, instead of one checkpoint.
// A run is one update, or one other command that changes the state. While it writes it has a lease, a record that it
// keeps rewriting to show that it is alive. The root is the stack's pulumi:pulumi:Stack resource. An object is what a
// resource stands for in the cloud, and its marker is a tag or label in which plunge names the stack and the URN. To
// refuse is to return a [refusal.Error], which says that a change is not allowed, rather than that a request failed.
//
// A record's version comes from the store, and changes with every write. Its revision is a field that this package
// changes only when the resource's states change other than by a refresh. A new version with the same revision thus
// means that the record was only refreshed, claimed or released.
//
// # Use
//
// [Read] returns a [Ledger], which is one run's view of the records. The run stages changes with [Ledger.Stage],
// writes them with [Ledger.Commit], and ends with [Ledger.Release]. One step of an update is two commits. The first
// stores a pending operation, before the provider is called. The second stores the provider's result.
//
// # Records and references
//
// Each resource has one record, under a key made from its URN. The record has the resource's states (more than one
// during a replacement) and its pending operations. A state refers to its parent, its provider and its dependencies.
// We say that the referrer "needs" such a reference, and that the target "provides" it. To delete, replace or rename a
// resource "withdraws" what it provides. The records are "whole" when every reference has a target and none form a
// cycle, which is what Pulumi's integrity check asks. They must be whole after every write, since a run can be killed
// at any time, and others read while it writes.
//
// # The safeguards
//
// Claim (claim.go, write.go). Every write is conditional on the version that the run last saw. Before a provider call,
// the run writes its ID into the record, as the record's claim. Of two runs that race, one loses that write and calls no
// provider. Other runs leave a claimed record alone for as long as the claimant has its lease.
//
// Announce, then check (announce.go, check.go). A conditional write protects one record, but a reference joins two: one
// run could delete a resource just as another makes something depend on it. So a run first announces, in the claim of
// the record that it is changing, the references that it will add or withdraw. Then it checks the other end: it reads
// the targets of new references, and looks for new referrers of withdrawn ones. Only then does it make the change. Each
// run writes before it reads, so at least one of the two sees the other and refuses.
//
// Pin (pins.go). To save a read at each step, a run keeps its need of the root, a component or a provider announced
// until it ends. Such a reference is pinned, and later steps do not check it again.
//
// Order (order.go, rename.go). A commit writes in waves. A wave is a set of writes that leave the records whole
// whichever of them land, so they are sent in parallel. Targets are written before their referrers, and referrers are
// rewritten or removed before their target goes.
//
// # When runs meet
//
// The later run usually gets a RecordConflictError (conflict.go). There are three exceptions. Records that every run
// writes alike, such as the root's, are merged (merge.go). A change that only a refresh made is dropped (refresh.go). And a
// provider's result is written even if a check of its references fails, since a dangling reference can be repaired and
// a lost object cannot.
//
// A command that has called [Ledger.Exclusive] is the stack's only writer, and checks nothing. It still announces its changes, so that
// a run which takes it over can stop those that are on their way.
//
// docs/concurrency.md lists what all this promises, and the tests of each promise.
package claims
