package rest

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// readBody reads a body of at most limit bytes, which is a whole number of MiB.
func (a *API) readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d (%d MiB)", limit, limit>>20))
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	if err := limits.Weigh(r.Context(), size); err != nil {
		return nil, err
	}
	// A length that is only claimed gets no more room than this.
	const trusted = 16 << 10
	body := bytes.NewBuffer(make([]byte, 0, min(size, trusted)+bytes.MinRead))
	// Both protocols have deadlines. After a failure this one stays, since net/http reads on to the body's end.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(a.Gate.Body))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		late := failure(http.StatusRequestTimeout, metav1.StatusReasonTimeout, fmt.Sprintf("the request's body did not arrive within %s", a.Gate.Body))
		late.ErrStatus.Details.RetryAfterSeconds = 1
		return nil, late
	}
	if err != nil {
		return nil, apierrors.NewBadRequest("the body could not be read: " + err.Error())
	}
	_ = control.SetReadDeadline(time.Time{})
	return body.Bytes(), nil
}

// typedBody reads a body whose Content-Type is one of those accepted. With none, it is fallback.
func typedBody[T ~string](c *call, fallback T, accepted ...T) (T, []byte, error) {
	media := fallback
	if header := c.r.Header.Get("Content-Type"); header != "" {
		parsed, _, _ := mime.ParseMediaType(header)
		media = T(parsed)
	}
	if !slices.Contains(accepted, media) {
		names := make([]string, len(accepted))
		for i, name := range accepted {
			names[i] = string(name)
		}
		return "", nil, failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType, fmt.Sprintf(
			"the body of the request was in an unknown format (Content-Type %q) - accepted media types include: %s", media, strings.Join(names, ", ")))
	}
	body, err := c.readBody(c.w, c.r, pipeline.MaxObjectBytes)
	return media, body, err
}

func (c *call) body() (codec.Media, []byte, error) {
	if c.target.BodyKind().Custom != nil && c.r.Method != http.MethodDelete {
		return typedBody(c, codec.JSON, codec.JSON, codec.YAML)
	}
	return typedBody(c, codec.JSON, codec.JSON, codec.YAML, codec.Protobuf)
}
