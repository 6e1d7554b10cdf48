// Package simulation checks plunge's promises on random histories. docs/concurrency.md gives the promises, and says what a history is.
//
// A history runs the real code of the host, from package session down, on a fake clock. All around it is a model: the engine (in
// ./engine), the provider and its cloud, the network to the store, and the users. The files are:
//
//	history.go, program.go         turn a seed into a list of events: edits, commands, flags and faults
//	aims.go                        steers some seeds at rare races
//	world.go, settle.go            play a history, and then do what plunge's messages tell a user to do
//	process.go, network.go         one process, with its clock and its faults, and its way to the store
//	cli.go, commands.go            the commands
//	cloud.go, provider.go, job.go  the cloud, the provider, and the stack's key
//	check_*.go                     the promises
//	tally.go, shrink.go            count what the histories reach, and cut a failing one down
//
// The checks go by what the model has seen of the store and the cloud. They must not ask plunge's own code for its opinion.
package simulation
