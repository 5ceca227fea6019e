package discovery

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/munnerz/goautoneg"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const jsonType = "application/json"

// document is the forms in which one path can be had. The first is the default.
type document []form

type form struct {
	contentType string
	// alias, if not empty, is another name by which clients ask for this form.
	alias   string
	encoded func() (encoded, error)
}

type encoded struct {
	body []byte
	etag string
}

// newForm calls encode at most once, when the form is first asked for.
func newForm(contentType string, encode func() ([]byte, error)) form {
	return form{contentType: contentType, encoded: sync.OnceValues(func() (encoded, error) {
		body, err := encode()
		return encoded{body, fmt.Sprintf(`"%X"`, sha256.Sum256(body))}, err
	})}
}

func asJSON[T any](build func() T) form {
	return newForm(jsonType, func() ([]byte, error) { return json.Marshal(build()) })
}

// withProtobuf returns an OpenAPI document in JSON and in the protobuf form that parse makes of it.
func withProtobuf[M proto.Message](version string, encode func() ([]byte, error), parse func([]byte) (M, error)) document {
	prefix := "application/com.github.proto-openapi.spec." + version
	binary := newForm(prefix+".v1.0+protobuf", func() ([]byte, error) {
		text, err := encode()
		if err != nil {
			return nil, err
		}
		message, err := parse(text)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(message)
	})
	// client-go asks by this name, and cannot parse it as a Content-Type.
	binary.alias = prefix + "@v1.0+protobuf"
	return document{newForm(jsonType, encode), binary}
}

func (d document) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Add("Vary", "Accept")
	f, ok := d.choose(cmp.Or(strings.Join(r.Header.Values("Accept"), ","), "*/*"))
	if !ok {
		var types []string
		for _, f := range d {
			types = append(types, f.contentType)
		}
		refuse(w, http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable, "only the following media types are accepted: "+strings.Join(types, ", "))
		return
	}
	e, err := f.encoded()
	if err != nil {
		refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError, fmt.Sprintf("building %s: %v", r.URL.Path, err))
		return
	}
	w.Header().Set("Content-Type", f.contentType)
	w.Header().Set("Cache-Control", "no-cache, private")
	w.Header().Set("ETag", e.etag)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(e.body))
}

func (d document) choose(accept string) (form, bool) {
	for _, clause := range goautoneg.ParseAccept(accept) {
		name := clause.Type + "/" + clause.SubType
		if name == "*/*" || name == "application/*" {
			return d[0], true
		}
		if as := clause.Params["as"]; as != "" {
			name += ";g=" + clause.Params["g"] + ";v=" + clause.Params["v"] + ";as=" + as
		}
		if i := slices.IndexFunc(d, func(f form) bool { return f.contentType == name || f.alias == name }); i >= 0 {
			return d[i], true
		}
	}
	return form{}, false
}
