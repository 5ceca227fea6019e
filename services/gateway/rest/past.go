package rest

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/munnerz/goautoneg"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/delta"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/internal/terminal"
)

// recollection is some objects as they were at one moment.
type recollection struct {
	subject
	past.Moment
	objects []kinds.Object
	// wide and everywhere add columns to the table.
	wide, everywhere bool
}

func (a *API) past(w http.ResponseWriter, r *http.Request, user auth.User) error {
	found, selector, err := a.pastQuery(r)
	if err != nil {
		return err
	}
	verb := "get"
	if found.name == "" {
		verb = "list"
	}
	if err := a.Authorizer.Authorize(r.Context(), user, found.action(verb)); err != nil {
		return err
	}
	if found.Moment, err = found.Resolve(r.Context(), a.Store); err != nil {
		return err
	}
	if found.objects, err = past.Objects(r.Context(), a.Store, found.kind, found.namespace, found.name, found.Revision); err != nil {
		return err
	}
	if found.name != "" && len(found.objects) == 0 {
		return past.Missing("%v (as of revision %d)", a.notFound(r.Context(), user, found.subject), found.Revision)
	}
	found.objects = slices.DeleteFunc(found.objects, func(o kinds.Object) bool { return !selector.Matches(labels.Set(o.GetLabels())) })

	switch goautoneg.Negotiate(r.Header.Get("Accept"), []string{"text/plain", string(codec.JSON), string(codec.YAML)}) {
	case string(codec.JSON):
		return sendJSON(w, r, http.StatusOK, found.document())
	case string(codec.YAML):
		text, err := past.YAML(found.document())
		if err != nil {
			return err
		}
		sendBytes(w, r, string(codec.YAML), http.StatusOK, text)
	default:
		sendBytes(w, r, plainText, http.StatusOK, found.table(time.Now()))
	}
	return nil
}

func (a *API) pastQuery(r *http.Request) (query recollection, selector labels.Selector, err error) {
	parameters, err := knownParameters(r, "at", "labelSelector", "allNamespaces", "wide")
	if err != nil {
		return query, nil, err
	}
	if query.subject, err = a.subjectOf(r); err != nil {
		return query, nil, err
	}
	if query.Moment, err = past.ParseMoment(parameters.Get("at"), time.Now()); err != nil {
		return query, nil, err
	}
	if query.wide, err = switchedOn(parameters, "wide"); err != nil {
		return query, nil, err
	}
	if selector, err = labels.Parse(parameters.Get("labelSelector")); err != nil {
		return query, nil, apierrors.NewBadRequest("the label selector cannot be read: " + err.Error())
	}
	switch query.everywhere, err = switchedOn(parameters, "allNamespaces"); {
	case err != nil:
	case query.kind == nil:
		err = apierrors.NewBadRequest("ask for /past/KIND?at=10m, or for /past/KIND/NAME?at=10m")
	case query.name != "" && (query.everywhere || !selector.Empty()):
		err = apierrors.NewBadRequest("a name cannot go with a label selector, or with all namespaces")
	case query.everywhere:
		query.namespace, query.everywhere = "", query.kind.Namespaced
	}
	return query, selector, err
}

// document returns the object that was named, or else a list.
func (r recollection) document() delta.Document {
	items := make([]delta.Document, len(r.objects))
	for i, object := range r.objects {
		object.SetManagedFields(nil)
		if items[i] = past.Whole(object); r.kind == kinds.Secret {
			past.Conceal(items[i], nil)
		}
	}
	if r.name != "" {
		return items[0]
	}
	return delta.Document{"apiVersion": "v1", "kind": "List", "metadata": delta.Document{"resourceVersion": formatRevision(r.Revision)}, "items": items}
}

// table returns what kubectl would have printed at the time.
func (r recollection) table(now time.Time) []byte {
	if len(r.objects) == 0 {
		return fmt.Appendf(nil, "There were no %s at revision %d.\n", r.kind.Plural, r.Revision)
	}
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	row := func(namespace string, cell func(column int) string) {
		var cells []string
		if r.everywhere {
			cells = append(cells, namespace)
		}
		for i, column := range r.kind.Columns {
			if column.Priority == 0 || r.wide {
				cells = append(cells, terminal.Safe(cell(i)))
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	row("NAMESPACE", func(i int) string { return strings.ToUpper(r.kind.Columns[i].Name) })
	for _, object := range r.objects {
		// A kind counts ages from now, so the object is made younger by the time that has passed.
		if !r.Time.IsZero() {
			object.SetCreationTimestamp(metav1.NewTime(object.GetCreationTimestamp().Add(now.Sub(r.Time))))
		}
		cells := r.kind.Cells(object)
		row(object.GetNamespace(), func(i int) string {
			if i >= len(cells) || cells[i] == nil {
				return ""
			}
			return fmt.Sprint(cells[i])
		})
	}
	_ = columns.Flush() // A buffer takes everything.
	return text.Bytes()
}
