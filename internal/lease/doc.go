// Package lease tells which runs of a stack are alive, and which may start to write.
//
// It must not know about resources, their records or the claims on them, nor which kind of store it is given.
//
// A run is one operation on a stack, such as an update or a refresh. plunge does not lock the whole stack as Pulumi
// does. It keeps the state as many small records in a store, such as a bucket, and several runs may write at once. A
// run marks the records that it is changing with its ID. Such a mark is a claim (see package claims), and it counts for
// as long as the run has its lease.
//
// A [Lease] is a small record that a run creates before its first write, rewrites every 2 seconds, and deletes when it
// ends. A preview writes nothing, and so has none. A killed run leaves its lease behind. Another run's [Tracker] deletes
// a lease that it has seen unchanged for [Timeout], and may then take over the dead run's claims. A run that was only
// paused learns of that from [Lease.Confirm], before it calls a provider. Each machine measures these times on its own
// clock, so the clocks need not agree.
//
// Two things keep a run from starting to write: another run that needs the stack to itself ([NewExclusive]), and a hold,
// which a user places with `plunge hold` ([PlaceHold]). In both cases each side writes its own record first and then
// looks for the other's, so at least one of them sees the other. [Lease.Acquire] looks for neither: its caller goes on
// to call [Tracker.CheckMayStart] and [ReadHold].
package lease
