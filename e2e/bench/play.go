//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// scenario takes each of its sides, from an empty store, through the same steps.
type scenario struct {
	name    string
	program program
	sides   []side
	// runs is how often each side plays. once are further sides, which are too slow to play more than once.
	runs int
	once []side
	// onAWS replaces the instant provider with the real one.
	onS3, onAWS bool
	// weighsJob has the memory of all of a command's processes measured. That takes a little of the machine's time.
	weighsJob bool
	env       []string
	steps     []step
}

// step is one command. One with no name only prepares the next, at no distance and with no checkpoints.
type step struct {
	name  string
	args  []string
	delay time.Duration
	// only, if set, are the sides that take the step.
	only []side
	// edition is the program's. cold drops plunge's copies of the records first.
	edition int
	cold    bool
}

func (s side) among(sides []side) bool {
	return slices.ContainsFunc(sides, func(other side) bool { return other.name == s.name })
}

// play takes one side through a scenario, and adds what it measures to results.
func (s scenario) play(t tools, player side, measured *results) error {
	m, err := newMachine(t, player, s.onS3)
	if err != nil {
		return err
	}
	defer m.close()
	m.env, m.weighsJob = append(m.env, s.env...), s.weighsJob
	warmUp := queues(1)
	if s.onAWS {
		if err := m.useRealAWS(); err != nil {
			return err
		}
		warmUp = awsObjects(1)
	}
	// A preview of one resource leaves the provider's mapping in the cache, and the programs in memory.
	if err := m.write(warmUp(0)); err != nil {
		return err
	}
	for _, args := range [][]string{{"stack", "init", "dev"}, {"preview"}} {
		if _, err := m.run("", nil, args...); err != nil {
			return err
		}
	}
	for _, step := range s.steps {
		if step.only == nil || player.among(step.only) {
			if err := s.take(m, step, measured); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s scenario) take(m *machine, step step, measured *results) error {
	if err := m.write(s.program(step.edition)); err != nil {
		return err
	}
	if step.cold {
		if err := os.RemoveAll(m.path(".cache/plunge/records")); err != nil {
			return err
		}
	}
	if m.bucket != nil {
		m.bucket.SetDelay(step.delay)
	}
	if step.name == "" {
		_, err := m.run("", floor.env, step.args...)
		return err
	}
	row := row{s.name + ": " + step.name, m.name}
	run := func(args ...string) (sample, error) { return m.run(row.Work+", "+row.Side, nil, args...) }
	if m.name == bare.name {
		run = m.runBare
	}
	took, err := run(step.args...)
	// The bare backend has stored nothing of a first deployment, which the next step needs.
	if err == nil && m.name == bare.name && step.name == "create" {
		_, err = m.run("", nil, step.args...)
	}
	if err == nil {
		took.State = m.stateSize()
		measured.add(row, took)
	}
	return err
}

// write writes files, which may be scripts, by their paths in the machine.
func (m *machine) write(files map[string]string) (err error) {
	for name, content := range files {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(m.path(name)), 0o700), os.WriteFile(m.path(name), []byte(content), 0o700))
	}
	return err
}

// stateSize is that of the records in a bucket.
func (m *machine) stateSize() (size int64) {
	if m.bucket != nil {
		for _, body := range m.bucket.Objects(".pulumi/records/stacks/") {
			size += int64(len(body))
		}
	}
	return size
}
