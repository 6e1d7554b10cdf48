package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/plunge-iac/plunge/internal/parallel"
)

// This file finds the reads on which a provider crashes. A crash fails every read that is under way, and it can come a moment after the
// read that caused it has been answered. So a read is blamed only when it has been made with no other near it.

const (
	readsAtOnce = 12
	// recentReads is how many of the reads that were answered before a crash may have caused it.
	recentReads = 2 * readsAtOnce
	// crashDelay is a few times longer than a provider has been seen to live after such an answer.
	crashDelay = 200 * time.Millisecond
)

// reader is a provider's process. Once it has crashed, each read says so until it is stopped and started again.
type reader interface {
	start() error
	stop()
	read(question) (failure string, crashed bool)
}

// readAll reads each ID, and returns the provider's errors and the questions on which it crashes.
func readAll(r reader, questions []question) (failures map[question]string, crashes map[question]bool, _ error) {
	failures, crashes = map[question]string{}, map[question]bool{}
	for len(questions) > 0 {
		if err := r.start(); err != nil {
			return nil, nil, err
		}
		var suspects []question
		if suspects, questions = readUntilCrash(r, questions, failures); len(suspects) > 0 {
			r.stop()
		}
		for _, q := range suspects {
			if err := r.start(); err != nil {
				return nil, nil, err
			}
			failure, crashed := r.read(q)
			if failures[q], crashes[q] = failure, crashed || hasCrashedSince(r, q); crashes[q] {
				fmt.Fprintf(os.Stderr, "the provider crashes on %s %s\n", q.about.name, q.id)
				r.stop()
			}
		}
	}
	return failures, crashes, nil
}

// readUntilCrash makes several reads at a time, and adds their errors to failures. If the provider crashes, it returns the reads that may
// have caused that, and those that it has not begun.
func readUntilCrash(r reader, questions []question, failures map[question]string) (suspects, notBegun []question) {
	var mu sync.Mutex
	var answered []question
	parallel.Each(readsAtOnce, questions, func(q question) {
		mu.Lock()
		defer mu.Unlock()
		if len(suspects) > 0 {
			notBegun = append(notBegun, q)
			return
		}
		mu.Unlock()
		failure, crashed := r.read(q)
		mu.Lock()
		if failures[q] = failure; crashed {
			suspects = append(suspects, q)
		} else {
			answered = append(answered, q)
		}
	})
	// The first read that was answered is a quick one.
	if len(suspects) > 0 || hasCrashedSince(r, answered[0]) {
		suspects = append(suspects, answered[max(0, len(answered)-recentReads):]...)
	}
	return suspects, notBegun
}

// hasCrashedSince waits for a late crash, and then repeats a read that has been answered.
func hasCrashedSince(r reader, answered question) bool {
	time.Sleep(crashDelay)
	_, crashed := r.read(answered)
	return crashed
}
