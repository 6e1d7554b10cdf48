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

// ErrEmpty is wrapped in the error that Read returns for a file that holds nothing, or only a byte order mark. White space
// counts as text. The message is worded to follow the file's path.
var ErrEmpty = errors.New("is empty")

// Read returns a file's text, decoded as by ReadAll. Unlike ReadAll, it fails if there is no text, with an error that wraps
// ErrEmpty.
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

// ReadAll returns all of a reader's text. Text that begins with a UTF-8 or UTF-16 byte order mark is returned as UTF-8,
// without the mark. Any other input is returned unchanged, and is not checked to be UTF-8.
func ReadAll(r io.Reader) ([]byte, error) {
	return io.ReadAll(transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder())))
}
