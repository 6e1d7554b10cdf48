package kubernetes

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plunge-iac/plunge/stores"
)

// The names of a Secret's labels, annotation and fields. They are part of the stored format.
const (
	keyAnnotation = "plunge-key"
	managerLabel  = "app.kubernetes.io/managed-by"
	manager       = "plunge"
	// estateLabel holds the URL's estate, or else the namespace. It is written for clusters that run the admission
	// policy of choudoufu, a separate tool. plunge never reads it, so it does not keep two stores apart.
	estateLabel = "tofu-estate"
	// folderLabel is followed by a depth. A Secret has one such label for each folder that its key is in, since a
	// listing can select only by labels.
	folderLabel = "plunge-folder-"

	plainField      = "record"
	compressedField = "record.zst"
)

const (
	// maxData is Kubernetes' limit on the size of a Secret's data.
	maxData = 1 << 20
	// compressAbove is the size above which a body is compressed. Smaller ones, which is most, can be read with kubectl
	// alone.
	compressAbove = 128 << 10
)

// secret has the fields of a Kubernetes Secret that plunge uses. Importing the API's own type would slow every start of
// the binary.
type secret struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Data     map[string][]byte `json:"data,omitempty"`
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:20])
}

// nameOf returns the name of a key's Secret. It is a hash, since a key may be too long for a name and may have
// characters that a name cannot. The key itself is kept in [keyAnnotation].
func nameOf(key string) string { return "plunge-" + digest(key) }

// folderOf returns the label that selects every Secret under the folder of a key or a prefix, which is the part before
// its last slash. With no slash it returns the managed-by label, which all of plunge's Secrets have.
func folderOf(key string) (label, value string) {
	depth := strings.Count(key, "/")
	if depth == 0 {
		return managerLabel, manager
	}
	return folderLabel + strconv.Itoa(depth), digest(key[:strings.LastIndex(key, "/")])
}

// A record holds most values twice, as inputs and as outputs. zstd looks far enough back to store them once.
var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderConcurrency(1))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil) })
)

func encodeData(body []byte) (map[string][]byte, error) {
	if len(body) <= compressAbove {
		return map[string][]byte{plainField: append([]byte{}, body...)}, nil
	}
	encoder, err := compressor()
	if err != nil {
		return nil, err
	}
	compressed := encoder.EncodeAll(body, nil)
	if len(compressed) > maxData {
		return nil, fmt.Errorf("%w: it has %d KiB when compressed, and a Secret has room for %d KiB", stores.ErrTooLarge, len(compressed)>>10, maxData>>10)
	}
	return map[string][]byte{compressedField: compressed}, nil
}

// fits reports whether a Secret can hold a record. It leaves room for two fields that plunge adds to the record later:
// the ownership, which says what permits deleting the resource, and the claim, which names the run that is changing it.
func fits(body []byte) bool {
	const room = 4 << 10
	data, err := encodeData(body)
	return err == nil && len(data[compressedField]) <= maxData-room
}

// newSecret builds the Secret that holds body under key. seen is the resourceVersion to replace, or empty for a create.
func newSecret(key, estate string, body []byte, seen stores.Version) (secret, error) {
	labels := map[string]string{managerLabel: manager, estateLabel: estate}
	for i, character := range key {
		if character == '/' {
			label, value := folderOf(key[:i+1])
			labels[label] = value
		}
	}
	data, err := encodeData(body)
	return secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, Data: data,
		Metadata: metav1.ObjectMeta{
			Name: nameOf(key), ResourceVersion: string(seen), Labels: labels, Annotations: map[string]string{keyAnnotation: key},
		},
	}, err
}

func (s secret) body() ([]byte, error) {
	if compressed, ok := s.Data[compressedField]; ok {
		decoder, err := decompressor()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(compressed, nil)
	}
	if plain, ok := s.Data[plainField]; ok {
		return plain, nil
	}
	return nil, fmt.Errorf("the Secret %s has no field %s", s.Metadata.Name, plainField)
}
