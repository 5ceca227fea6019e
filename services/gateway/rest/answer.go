package rest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/munnerz/goautoneg"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
)

const (
	// gzipFrom is the size from which compressing an answer is worth its time.
	gzipFrom = 128 << 10
	// Clients and proxies limit the size of headers.
	maxWarnings     = 100
	maxWarningRunes = 1024
)

// The shapes that a client may ask for in place of the objects themselves.
const (
	asTable        = "Table"
	asMetadata     = "PartialObjectMetadata"
	asMetadataList = "PartialObjectMetadataList"
)

// form is how a client wants its answer.
type form struct {
	media codec.Media
	// shape is empty or one of the above, and shapeVersion its apiVersion.
	shape, shapeVersion string
}

// negotiate picks the first form in the Accept header that suits a kind, which is nil for a Status.
func negotiate(r *http.Request, kind *kinds.Kind) (form, error) {
	header := r.Header.Get("Accept")
	if header == "" {
		return form{media: codec.JSON}, nil
	}
	for _, clause := range goautoneg.ParseAccept(header) {
		f := form{media: codec.Media(clause.Type + "/" + clause.SubType), shape: clause.Params["as"]}
		if f.media == "*/*" || f.media == "application/*" {
			f.media = codec.JSON
		}
		if f.shape != "" {
			f.shapeVersion = clause.Params["g"] + "/" + clause.Params["v"]
		}
		if f.suits(kind) {
			return f, nil
		}
	}
	return form{}, notAcceptable(fmt.Sprintf("only the following media types are accepted: %s, %s, %s", codec.JSON, codec.YAML, codec.Protobuf))
}

func (f form) suits(kind *kinds.Kind) bool {
	if f.media != codec.JSON && f.media != codec.YAML && f.media != codec.Protobuf {
		return false
	}
	knownVersion := f.shapeVersion == "meta.k8s.io/v1" || f.shapeVersion == "meta.k8s.io/v1beta1"
	switch f.shape {
	case "":
		return f.media != codec.Protobuf || kind == nil || kind.Custom == nil
	case asTable:
		return knownVersion && f.media != codec.Protobuf && (kind == nil || kind.Cells != nil)
	}
	return knownVersion && (f.shape == asMetadata || f.shape == asMetadataList)
}

func notAcceptable(message string) error {
	return failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable, message)
}

func send(w http.ResponseWriter, r *http.Request, media codec.Media, code int, object runtime.Object) error {
	data, err := codec.Encode(media, object)
	if err != nil {
		return err
	}
	sendBytes(w, r, string(media), code, data)
	return nil
}

// sendJSON answers on one of Wherry's own routes.
func sendJSON[T any](w http.ResponseWriter, r *http.Request, code int, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	sendBytes(w, r, string(codec.JSON), code, append(data, '\n'))
	return nil
}

// sendBytes ignores a failed write, which means that there is nobody left to tell.
func sendBytes(w http.ResponseWriter, r *http.Request, contentType string, code int, data []byte) {
	if contentType == string(codec.JSON) && wantsPretty(r) {
		var indented bytes.Buffer
		if json.Indent(&indented, data, "", "  ") == nil {
			data = indented.Bytes()
		}
	}
	sendPieces(w, r, contentType, code, len(data), func(out io.Writer) { _, _ = out.Write(data) })
}

// sendPieces answers with the size bytes that write gives.
func sendPieces(w http.ResponseWriter, r *http.Request, contentType string, code, size int, write func(io.Writer)) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if size < gzipFrom || !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		w.WriteHeader(code)
		write(w)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	w.Header().Add("Vary", "Accept-Encoding")
	w.WriteHeader(code)
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	write(compressor)
	_ = compressor.Close()
}

// wantsPretty guesses, as Kubernetes does, whether a person will read the answer.
func wantsPretty(r *http.Request) bool {
	if strings.Contains(r.URL.RawQuery, "pretty=") {
		pretty, _ := strconv.ParseBool(r.URL.Query().Get("pretty"))
		return pretty
	}
	agent := r.UserAgent()
	return strings.HasPrefix(agent, "curl") || strings.HasPrefix(agent, "Wget") || strings.HasPrefix(agent, "Mozilla")
}

func addWarnings(w http.ResponseWriter, warnings []string) {
	if extra := len(warnings) - maxWarnings; extra > 0 {
		warnings = append(warnings[:maxWarnings:maxWarnings], fmt.Sprintf("and %d more warnings", extra))
	}
	for _, warning := range warnings {
		if header, err := utilnet.NewWarningHeader(299, "-", fmt.Sprintf("%.*s", maxWarningRunes, oneLine(warning))); err == nil {
			w.Header().Add("Warning", header)
		}
	}
}

// oneLine keeps users' text from breaking out of a header or a line of output.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
