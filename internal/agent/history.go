package agent

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/plunge-iac/plunge/internal/protocol"
)

// The Automation API runs `pulumi stack history` after each update, to read its summary. So a job keeps the last update of
// each stack in a history folder of its own, and a host that serves many jobs need not remember it.

// historyLife is how long the folder of a job with no known end outlasts its last update.
const historyLife = 7 * 24 * time.Hour

// NewHistory returns a path in parent for the history folder of a job whose end plunge will not see, such as a shell that
// has been set up to use plunge. Nothing removes the folder when that job ends, so this removes the old ones in parent.
func NewHistory(parent string) (string, error) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > historyLife {
			// What cannot be removed now is tried again by the next job.
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
	return filepath.Join(parent, rand.Text()), os.MkdirAll(parent, 0o700)
}

// History returns the path of the history folder for a job that ends with this process.
func (s *Scratch) History() string { return filepath.Join(s.dir, "history") }

// keptUpdate is the content of one file in the history folder. Store identifies the update's store, as URL.Place does.
type keptUpdate struct {
	Store string `json:"store"`
	protocol.PastUpdate
}

// readHistory returns the job's last update of each stack in this store. It skips a file that it cannot read, and the host
// then goes by that stack's log.
func (j Job) readHistory() (history protocol.History) {
	entries, _ := os.ReadDir(j.Settings.Inherited.History)
	for _, entry := range entries {
		var kept keptUpdate
		body, _ := os.ReadFile(filepath.Join(j.Settings.Inherited.History, entry.Name()))
		if filepath.Ext(entry.Name()) == ".json" && json.Unmarshal(body, &kept) == nil && kept.Store == j.Store.Place() {
			history.Updates = append(history.Updates, kept.PastUpdate)
		}
	}
	return history
}

// keepHistory writes each update to the history folder, in place of the last one of its stack.
func (j Job) keepHistory(updates []protocol.PastUpdate) error {
	for _, update := range updates {
		if err := os.Mkdir(j.Settings.Inherited.History, 0o700); errors.Is(err, fs.ErrNotExist) {
			// The job has ended before this process.
			return nil
		}
		name := fmt.Sprintf("%x.json", sha256.Sum256([]byte(j.Store.Place()+"\x00"+update.Stack.String())))
		if err := writeJSON(filepath.Join(j.Settings.Inherited.History, name), keptUpdate{j.Store.Place(), update}); err != nil {
			return err
		}
	}
	return nil
}
