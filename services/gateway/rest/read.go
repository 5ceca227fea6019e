package rest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
)

func (c *call) get() error {
	if err := c.authorize("get"); err != nil {
		return err
	}
	if _, err := c.catchUp(c.query.Get("resourceVersion")); err != nil {
		return err
	}
	object, err := c.stored()
	if err == nil && c.target.Subresource == "scale" {
		object, err = pipeline.ScaleOf(c.target.Kind, object)
	}
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, object)
}

// stored returns the target as the replica has it now.
func (c *call) stored() (kinds.Object, error) {
	t := c.target
	object, err := replica.Find[kinds.Object](c.r.Context(), c.Replica, t.Kind, t.Namespace, t.Name)
	if err == nil && object == nil {
		return nil, apierrors.NewNotFound(t.Kind.GroupResource(), t.Name)
	}
	return object, err
}

func parseRevision(version string) (int64, error) {
	if version == "" {
		return 0, nil
	}
	revision, err := strconv.ParseUint(version, 10, 63)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("invalid resource version: %q is not a number that this server gave out", version))
	}
	return int64(revision), nil
}

func formatRevision(revision int64) string { return strconv.FormatInt(revision, 10) }

// catchUp makes the replica at least as new as a resourceVersion, or current if that is empty.
func (c *call) catchUp(version string) (int64, error) {
	if version == "" {
		return 0, c.Replica.Sync(c.r.Context())
	}
	revision, err := parseRevision(version)
	if err == nil {
		err = c.Replica.Reach(c.r.Context(), revision)
	}
	if current := c.Replica.Revision(); err == nil && current < revision {
		tooLarge := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", revision, current), 1)
		tooLarge.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"}}
		return 0, tooLarge
	}
	return revision, err
}

// selection reads the options of a list, a watch or the deletion of a collection.
func (c *call) selection() (*internalversion.ListOptions, replica.Selection, error) {
	options := &internalversion.ListOptions{}
	if err := c.options(options); err != nil {
		return nil, replica.Selection{}, err
	}
	options.Watch = options.Watch || c.place.Watch
	kind := c.target.Kind
	selection := replica.Selection{Kind: kind, Namespace: c.target.Namespace, Labels: options.LabelSelector, Fields: fields.Everything()}
	if options.FieldSelector != nil {
		selection.Fields = options.FieldSelector
	}
	if c.target.Name != "" {
		selection.Fields = fields.AndSelectors(selection.Fields, fields.OneTermEqualSelector("metadata.name", c.target.Name))
	}
	for _, requirement := range selection.Fields.Requirements() {
		if !replica.SelectableFields(kind, kind.New()).Has(requirement.Field) {
			return nil, selection, apierrors.NewBadRequest("field label not supported: " + requirement.Field)
		}
	}
	return options, selection, invalidOptions("ListOptions", listvalidation.ValidateListOptions(options, true))
}

func (c *call) list() error {
	options, selection, err := c.selection()
	if err != nil {
		return err
	}
	// Selecting one name needs only the right to that name.
	if name, one := selection.Fields.RequiresExactMatch("metadata.name"); one {
		c.target.Name = name
	}
	if options.Watch {
		return c.watch(options, selection)
	}
	if err := c.authorize("list"); err != nil {
		return err
	}
	query, err := c.page(options, selection)
	if err != nil {
		return err
	}
	list, err := c.Replica.List(c.r.Context(), query)
	if apierrors.IsResourceExpired(err) && query.After != "" {
		expired := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result. " +
			"Start the list again, or use the token in this answer to get the rest as it is now.")
		expired.ErrStatus.Continue = continueToken(query, 0, query.After)
		return expired
	}
	if err != nil {
		return err
	}

	listMeta := metav1.ListMeta{ResourceVersion: formatRevision(list.Revision)}
	if list.Remaining > 0 {
		listMeta.Continue = continueToken(query, list.Revision, list.Objects[len(list.Objects)-1].Key)
		if !selection.Selective() {
			listMeta.RemainingItemCount = &list.Remaining
		}
	}
	if c.splices() {
		return c.spliceList(list.Objects, listMeta)
	}
	objects := make([]kinds.Object, len(list.Objects))
	for i, stored := range list.Objects {
		if objects[i], err = stored.Decode(selection.Kind); err != nil {
			return err
		}
	}
	return c.answerList(objects, listMeta)
}

func (c *call) answerList(objects []kinds.Object, listMeta metav1.ListMeta) error {
	shaped, err := c.shapeList(objects, listMeta)
	if err != nil {
		return err
	}
	return send(c.w, c.r, c.form.media, http.StatusOK, shaped)
}

// page turns a list's options into a query, and brings the replica far enough to answer it.
func (c *call) page(options *internalversion.ListOptions, selection replica.Selection) (query replica.Query, err error) {
	query = replica.Query{Selection: selection, Limit: options.Limit}
	version := options.ResourceVersion
	if options.Continue == "" {
		revision, err := c.catchUp(version)
		if match := options.ResourceVersionMatch; match == metav1.ResourceVersionMatchExact || match == "" && options.Limit > 0 {
			query.Revision = revision
		}
		return query, err
	}
	if version != "" && version != "0" {
		return query, apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
	}
	var from continuation
	data, err := base64.RawURLEncoding.DecodeString(options.Continue)
	if err != nil || json.Unmarshal(data, &from) != nil || from.After == "" || from.Revision < 0 {
		return query, apierrors.NewBadRequest("invalid continue token: it is not one that this server gave out")
	}
	query.Revision, query.After = from.Revision, prefixOf(query)+from.After
	if version = ""; from.Revision != 0 {
		version = formatRevision(from.Revision)
	}
	_, err = c.catchUp(version)
	return query, err
}

// continuation is what a continue token holds. A Revision of 0 asks for the current one.
type continuation struct {
	Revision int64  `json:"rv"`
	After    string `json:"after"`
}

func prefixOf(query replica.Query) string {
	return replica.Prefix(query.Kind.Resource(), query.Namespace)
}

func continueToken(query replica.Query, revision int64, key string) string {
	data, _ := json.Marshal(continuation{revision, strings.TrimPrefix(key, prefixOf(query))}) // A number and a string always encode.
	return base64.RawURLEncoding.EncodeToString(data)
}
