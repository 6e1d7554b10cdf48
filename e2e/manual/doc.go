// Package manual reads the terminal sessions that the README and the tutorial show, so that a test can type their
// commands and compare the output. Its own tests also check every link in the repository's Markdown files.
//
// It must not know what the commands do.
package manual
