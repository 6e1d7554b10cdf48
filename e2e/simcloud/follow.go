package simcloud

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
)

// Follower reads the log of calls as it grows. Unlike [Cloud.Calls], it reads each call only once, so a long test can
// ask it often.
type Follower struct {
	Cloud Cloud
	// offset is where the first unread line begins.
	offset int64
}

// Next lists the calls since it was last called, in order.
func (f *Follower) Next() ([]Call, error) {
	log, err := os.Open(f.Cloud.path("calls.jsonl"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer log.Close()
	unread, err := io.ReadAll(io.NewSectionReader(log, f.offset, math.MaxInt64-f.offset))
	// The last line may be half written, and is then left for the next time.
	unread = unread[:bytes.LastIndexByte(unread, '\n')+1]
	f.offset += int64(len(unread))
	var calls []Call
	for line := range bytes.Lines(unread) {
		var call Call
		if json.Unmarshal(line, &call) == nil {
			calls = append(calls, call)
		}
	}
	return calls, err
}
