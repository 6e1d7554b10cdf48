// Package lease tells which runs of a stack are alive, and which may start.
//
// It must not know about resources, their records or the claims on them, nor which kind of store it is given. Package
// claims builds on it: a run's claims count for as long as the run has its lease.
//
// A [Lease] is a small record that a run creates before its first write, rewrites every 2 seconds, and deletes when it
// ends. A killed run leaves its lease behind. Another run's [Tracker] deletes a lease that it has seen unchanged for
// [Timeout], and may then take over the dead run's claims. A run that was only paused learns of that from
// [Lease.Confirm], before it calls a provider. Each machine times these on its own clock, and no two are compared.
//
// Two things keep a run from starting to write: another run that needs the stack to itself ([NewExclusive]), and a hold,
// which a user places with `plunge hold` ([PlaceHold]). In both cases each side writes its own record first and then
// looks for the other's, so at least one of them sees the other.
package lease
