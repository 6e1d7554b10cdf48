// Package textfile reads text that a user has saved, perhaps with a shell's redirection. On Windows that adds a byte order
// mark, and may write UTF-16.
//
// It knows nothing of what the text is.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrEmpty is in the error for a file that has no text.
var ErrEmpty = errors.New("is empty")

// Read returns a file's text as UTF-8.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	body, err := ReadAll(file)
	if err == nil && len(body) == 0 {
		err = fmt.Errorf("%s %w", path, ErrEmpty)
	}
	return body, err
}

// ReadAll returns all of a reader's text as UTF-8, without a byte order mark.
func ReadAll(r io.Reader) ([]byte, error) {
	return io.ReadAll(transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder())))
}
