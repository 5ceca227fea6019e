package rest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// The items of lists are kept as JSON for this long, up to this size, since whoever has listed
// something tends to list it again, and most of it will not have changed.
const (
	itemsKeptFor = time.Minute
	itemsKept    = 64 << 20
)

type item struct {
	object *replica.Object
	kind   *kinds.Kind
}

// items encodes the objects of built-in kinds for lists. Its zero value is ready.
type items struct {
	mu   sync.RWMutex
	kept map[item][]byte
	size int
}

func (c *items) encode(kind *kinds.Kind, objects []*replica.Object) ([][]byte, error) {
	encoded, missing := make([][]byte, len(objects)), []int{}
	c.mu.RLock()
	for i, object := range objects {
		if encoded[i] = c.kept[item{object, kind}]; encoded[i] == nil {
			missing = append(missing, i)
		}
	}
	c.mu.RUnlock()

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(missing, 128) {
		group.Go(func() (err error) {
			for _, i := range some {
				if encoded[i], err = encodeItem(kind, objects[i]); err != nil {
					return err
				}
				c.keep(item{objects[i], kind}, encoded[i])
			}
			return nil
		})
	}
	return encoded, group.Wait()
}

func encodeItem(kind *kinds.Kind, stored *replica.Object) ([]byte, error) {
	object, err := stored.Decode(kind)
	if err != nil {
		return nil, err
	}
	// The list says what its items are.
	object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	return json.Marshal(object)
}

func (c *items) keep(key item, encoded []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept == nil {
		c.kept = map[item][]byte{}
		time.AfterFunc(itemsKeptFor, c.forget)
	}
	if c.size+len(encoded) <= itemsKept {
		c.kept[key], c.size = encoded, c.size+len(encoded)
	}
}

func (c *items) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept, c.size = nil, 0
}

// splices reports whether the answer to a list can be put together from its items' JSON. A custom
// object may need a webhook to be read, whose answer is not for keeping.
func (c *call) splices() bool {
	return c.form == form{media: codec.JSON} && c.target.Kind.Custom == nil && !wantsPretty(c.r)
}

// spliceList sends the same bytes as answerList, without ever holding them in one piece.
func (c *call) spliceList(objects []*replica.Object, listMeta metav1.ListMeta) error {
	encoded, err := c.items.encode(c.target.Kind, objects)
	if err != nil {
		return err
	}
	empty, err := listOf(c.target.Kind, nil, listMeta)
	if err != nil {
		return err
	}
	frame, err := codec.Encode(codec.JSON, empty)
	if err != nil {
		return err
	}
	inside := bytes.LastIndexByte(frame, ']')
	size := len(frame) + max(0, len(encoded)-1)
	for _, one := range encoded {
		size += len(one)
	}
	sendPieces(c.w, c.r, string(codec.JSON), http.StatusOK, size, func(w io.Writer) {
		// Its first error stays, and means that there is nobody left to tell.
		out := bufio.NewWriterSize(w, min(size, 256<<10))
		_, _ = out.Write(frame[:inside])
		for i, one := range encoded {
			if i > 0 {
				_ = out.WriteByte(',')
			}
			_, _ = out.Write(one)
		}
		_, _ = out.Write(frame[inside:])
		_ = out.Flush()
	})
	return nil
}
