package rest

import (
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
)

// deletionsInFlight is how many objects of a collection are deleted at once, and so share a commit.
const deletionsInFlight = 64

// deleteOptions reads them from the body or, if there is none, from the query.
func (c *call) deleteOptions() (options metav1.DeleteOptions, err error) {
	var media codec.Media
	var body []byte
	if c.r.ContentLength != 0 {
		if media, body, err = c.body(); err != nil {
			return options, err
		}
	}
	if len(body) == 0 {
		err = c.options(&options)
	} else {
		options.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("DeleteOptions"))
		_, err = codec.Decode(media, body, &options)
	}
	if err != nil {
		return options, err
	}
	return options, invalidOptions("DeleteOptions", metavalidation.ValidateDeleteOptions(&options))
}

func (c *call) delete() error {
	options, err := c.deleteOptions()
	if err != nil {
		return err
	}
	result, err := c.commit(writing{dryRun: options.DryRun}, func(tx *pipeline.Tx) (pipeline.Result, error) { return tx.Delete(c.target, options) })
	kind := c.target.Kind
	switch {
	case err != nil:
		return err
	case result.Action == pipeline.Deleted && !kind.ReturnDeleted:
		details := &metav1.StatusDetails{Name: c.target.Name, Group: kind.Group, Kind: kind.Plural, UID: result.Object.GetUID()}
		return c.succeed(http.StatusOK, metav1.Status{Details: details})
	case result.Action != pipeline.Deleted && options.OrphanDependents != nil && !*options.OrphanDependents:
		return c.answer(http.StatusAccepted, result.Object)
	}
	return c.answer(http.StatusOK, result.Object)
}

// deleteCollection deletes each selected object by itself, as Kubernetes does.
func (c *call) deleteCollection() error {
	if err := c.authorize("deletecollection"); err != nil {
		return err
	}
	listing, selection, err := c.selection()
	if err != nil {
		return err
	}
	options, err := c.deleteOptions()
	if err != nil {
		return err
	}
	if ptr.Deref(options.IgnoreStoreReadErrorWithClusterBreakingPotential, false) {
		return invalidOptions("DeleteOptions", field.ErrorList{field.Invalid(field.NewPath("ignoreStoreReadErrorWithClusterBreakingPotential"), true, "is for one object at a time")})
	}
	query, err := c.page(listing, selection)
	if err != nil {
		return err
	}
	list, err := c.Replica.List(c.r.Context(), query)
	if err != nil {
		return err
	}
	deleted := make([]kinds.Object, len(list.Objects))
	group, ctx := errgroup.WithContext(c.r.Context())
	group.SetLimit(deletionsInFlight)
	for i, stored := range list.Objects {
		group.Go(func() error {
			target := c.target
			_, _, target.Name = replica.SplitKey(stored.Key)
			_, err := c.Run(ctx, pipeline.Request{User: c.user, DryRun: len(options.DryRun) > 0}, func(tx *pipeline.Tx) error {
				_, err := tx.DeleteOneOfMany(target, options)
				return err
			})
			if apierrors.IsNotFound(err) {
				return nil
			}
			if err == nil {
				deleted[i], err = stored.Decode(target.Kind)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	deleted = slices.DeleteFunc(deleted, func(object kinds.Object) bool { return object == nil })
	return c.answerList(deleted, metav1.ListMeta{ResourceVersion: formatRevision(list.Revision)})
}
