// Package limits bounds the size and the nesting of the JSON that plunge is sent, so that one request cannot use up its
// memory. That matters most to the host, the side of plunge that has the state store, since it may serve many jobs,
// the side that runs the pulumi CLI. The package measures a body without decoding it, and must not know what the JSON
// means. docs/limits.md lists the limits.
package limits

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
)

// The limits on one request. Pulumi limits its own gRPC messages to 400 MB.
const (
	// Size is the most bytes that a body may have, both as sent and decompressed. It also bounds the indentation that
	// the body would gain when stored, since plunge stores each resource's state as indented JSON, called a record.
	// Messages to and from a provider have the same limit.
	Size = 1 << 30
	// Nesting is the most levels of maps and lists. No real property has as many: properties reach the engine as
	// protocol buffers, which allow 10,000 nested messages, and each level takes at least two. The rest is room for the
	// message or the record around the property.
	Nesting = 5_100
	// Values is the most JSON values. Size alone is not enough, since a decoded value takes far more memory than the
	// three bytes of "{},".
	Values = 32 << 20
)

// copiesOfAStep is what [CheckStep] divides Size and Values by. An engine event holds a resource's properties four
// times, as inputs and as outputs, both old and new. The fifth share is for the rest of the request.
const copiesOfAStep = 5

// ErrExceeded is wrapped by every error about a limit.
var ErrExceeded = errors.New("past plunge's limit")

var (
	errSize    = fmt.Errorf("it is %w of %d MiB", ErrExceeded, Size>>20)
	errNesting = fmt.Errorf("it is nested %w of %d levels", ErrExceeded, Nesting)
	errValues  = fmt.Errorf("it is %w of %d JSON values", ErrExceeded, Values)
	errStep    = fmt.Errorf("it is %w for one resource, of %d MiB or %d JSON values", ErrExceeded, Size/copiesOfAStep>>20, Values/copiesOfAStep)
)

// CheckStep measures the uncompressed journal entry with which the engine begins a step, such as a create, and allows
// it only a fifth of [Size] and [Values]. Later requests about the step hold several copies of the resource's
// properties. By then the provider has acted, so refusing them would leave a cloud object that is not in the state.
func CheckStep(body []byte) error {
	var m jsonMeter
	if _, err := m.Write(body); err != nil {
		return err
	}
	if max(m.size, m.indentation) > Size/copiesOfAStep || m.values > Values/copiesOfAStep {
		return errStep
	}
	return nil
}

// Read reads a JSON body of length bytes, or all of r if length is negative, and fails if [Check] does. A body that
// was sent compressed is returned still compressed.
func Read(r io.Reader, length int64) ([]byte, error) {
	body, err := readSent(r, length)
	if err != nil {
		return nil, err
	}
	return body, Check(body)
}

// maxUnmeasured is the most bytes that [ReadGzip] decompresses into memory before it has measured the whole body.
const maxUnmeasured = 16 << 20

// ReadGzip is like [Read] for a body that is known to be gzip, but returns a reader of the decompressed JSON. length
// counts the compressed bytes. The reader must not be used if there is an error.
//
// A small body is measured and kept in one pass. A larger one is decompressed twice, first to measure it and then as the
// caller reads, so that a body that is refused is never held in memory at its full size.
func ReadGzip(r io.Reader, length int64) (io.Reader, error) {
	body, err := readSent(r, length)
	if err != nil {
		return nil, err
	}
	inflated, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	var start bytes.Buffer
	if _, err = io.CopyN(io.MultiWriter(&jsonMeter{}, &start), inflated, maxUnmeasured); errors.Is(err, io.EOF) {
		return &start, nil
	} else if err != nil {
		return nil, err
	}
	return io.MultiReader(&start, inflated), Check(body)
}

// readSent reads a body as it was sent. If its length is unknown, it stops one byte past the limit, for [Check] to
// refuse.
func readSent(r io.Reader, length int64) ([]byte, error) {
	if length > Size {
		return nil, errSize
	}
	most := length
	if length < 0 {
		most = Size + 1
	}
	body, err := io.ReadAll(io.LimitReader(r, most))
	if err != nil {
		return nil, err
	}
	if int64(len(body)) < length {
		return nil, io.ErrUnexpectedEOF
	}
	return body, nil
}

// Check fails if JSON is past a limit. The JSON may be compressed with gzip or zstd, and then Check also fails if it
// cannot be decompressed. It keeps none of what it decompresses.
func Check(body []byte) error {
	if len(body) > Size {
		return errSize
	}
	var plain io.Reader = bytes.NewReader(body)
	switch encoding.DetectCompression(body) {
	case encoding.CompressionGzip:
		inflated, err := gzip.NewReader(plain)
		if err != nil {
			return err
		}
		plain = inflated
	case encoding.CompressionZstd:
		// The decoder allocates a window of the size that the body asks for, so that needs a limit too.
		inflated, err := zstd.NewReader(plain, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return err
		}
		defer inflated.Close()
		plain = inflated
	default:
	}
	_, err := io.Copy(&jsonMeter{}, plain)
	return err
}

// jsonMeter is a writer that measures the JSON that is written to it, and fails once that is past a limit. It does not
// check that the JSON is valid.
type jsonMeter struct {
	size, depth, values int
	// indentation is how many spaces the JSON would gain when stored, with each value on a line of its own.
	indentation       int
	inString, escaped bool
}

func (m *jsonMeter) Write(p []byte) (int, error) {
	if m.size += len(p); m.size > Size {
		return 0, errSize
	}
	for i := 0; i < len(p); i++ {
		switch b := p[i]; {
		case m.escaped:
			m.escaped = false
		case b == '"':
			m.inString = !m.inString
		case m.inString && b == '\\':
			m.escaped = true
		case m.inString:
			i += plainLength(p[i:]) - 1
		case b == ',':
			m.addValue()
		case b == '[', b == '{':
			m.addValue()
			if m.depth++; m.depth > Nesting {
				return 0, errNesting
			}
		case b == ']', b == '}':
			m.depth--
		}
	}
	if m.values > Values {
		return 0, errValues
	}
	if m.indentation > Size {
		return 0, errSize
	}
	return len(p), nil
}

// plainLength returns how many bytes can be passed over in a string, as they have no quote and no backslash among them.
func plainLength(text []byte) int {
	// Looking only a little way ahead keeps the time linear for a long string with many backslashes.
	text, _, _ = bytes.Cut(text[:min(len(text), 256)], []byte(`"`))
	text, _, _ = bytes.Cut(text, []byte(`\`))
	return len(text)
}

// addValue counts the value that follows a comma or an opening bracket, and its indentation of two spaces a level.
func (m *jsonMeter) addValue() {
	m.values++
	m.indentation += 2 * max(m.depth, 0)
}
