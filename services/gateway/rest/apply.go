package rest

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/munnerz/goautoneg"

	"wherry.dev/wherry/services/gateway/apply"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/codec"
)

// maxFileBytes is the largest body that /apply takes.
const maxFileBytes = 32 << 20

func (a *API) applyFile(w http.ResponseWriter, r *http.Request, user auth.User) error {
	return a.serveFile(w, r, user, apply.Applier.Apply)
}

func (a *API) deleteFile(w http.ResponseWriter, r *http.Request, user auth.User) error {
	return a.serveFile(w, r, user, apply.Applier.Delete)
}

type fileVerb func(apply.Applier, context.Context, []byte) (apply.Report, error)

func (a *API) serveFile(w http.ResponseWriter, r *http.Request, user auth.User, verb fileVerb) error {
	options, err := apply.ParseOptions(r.URL.RawQuery)
	if err != nil {
		return err
	}
	file, err := a.readBody(w, r, maxFileBytes)
	if err != nil {
		return err
	}
	ctx, cancel := a.lasting(r)
	defer cancel()
	report, err := verb(apply.Applier{Pipeline: a.Pipeline, Readiness: a.Readiness, User: user, Options: options}, ctx, file)
	addWarnings(w, report.Warnings)
	if err != nil {
		return err
	}
	code := http.StatusOK
	if len(report.Problems) > 0 {
		code = http.StatusGatewayTimeout
	}
	if goautoneg.Negotiate(r.Header.Get("Accept"), []string{"text/plain", string(codec.JSON)}) == string(codec.JSON) {
		return sendJSON(w, r, code, report)
	}
	sendBytes(w, r, plainText, code, []byte(linesOf(report, options)))
	return nil
}

func linesOf(report apply.Report, options apply.Options) string {
	var lines strings.Builder
	suffix := ""
	if options.DryRun {
		suffix = " (dry run)"
	}
	for _, object := range report.Objects {
		fmt.Fprintf(&lines, "%s %s%s\n", oneLine(object.Ref), object.Action, suffix)
	}
	// curl shows no headers unless it is asked to.
	for _, warning := range report.Warnings {
		fmt.Fprintf(&lines, "Warning: %s\n", oneLine(warning))
	}
	for _, url := range report.URLs {
		fmt.Fprintf(&lines, "Serving at %s\n", url)
	}
	if len(report.Problems) > 0 {
		fmt.Fprintf(&lines, "Stored, but not ready after %s:\n", options.Wait)
	}
	for _, problem := range report.Problems {
		fmt.Fprintf(&lines, "  %s\n", oneLine(fmt.Sprintf("%s: %s: %s", problem.Object, problem.Reason, problem.Message)))
	}
	return lines.String()
}
