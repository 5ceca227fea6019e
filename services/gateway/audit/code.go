package audit

import (
	"cmp"
	"net/http"
)

// CodeOf returns the status that has been sent on a writer which Serve passed on.
func CodeOf(w http.ResponseWriter) (code int) {
	if x, ok := w.(*exchange); ok {
		code = x.code
	}
	return cmp.Or(code, http.StatusOK)
}
