package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	strictjson "sigs.k8s.io/json"

	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/manifest"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// writing is what the options of a create, an update and a patch have in common.
type writing struct {
	dryRun              []string
	manager, validation string
}

// write is one step of the pipeline on the call's target.
type write func(*pipeline.Tx) (pipeline.Result, error)

func (c *call) commit(options writing, do write) (result pipeline.Result, err error) {
	c.target.Manager, c.target.Validation = cmp.Or(options.manager, managerOf(c.r.UserAgent())), options.validation
	receipt, err := c.Run(c.r.Context(), pipeline.Request{User: c.user, DryRun: len(options.dryRun) > 0}, func(tx *pipeline.Tx) (err error) {
		result, err = do(tx)
		return err
	})
	addWarnings(c.w, receipt.Warnings)
	return result, err
}

func (c *call) commitAndAnswer(options writing, do write) error {
	result, err := c.commit(options, do)
	if err != nil {
		return err
	}
	if result.Action == pipeline.Created {
		return c.answer(http.StatusCreated, result.Object)
	}
	return c.answer(http.StatusOK, result.Object)
}

// managerOf names the owner of a write's fields after the client, when it has not named one.
func managerOf(userAgent string) string {
	product, _, _ := strings.Cut(userAgent, "/")
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, product)
	return strings.ToValidUTF8(printable[:min(len(printable), metavalidation.FieldManagerMaxLength)], "")
}

// withObject decodes the body, and returns a write that hands it to do once its fields are judged.
func (c *call) withObject(do func(*pipeline.Tx, kinds.Object) (pipeline.Result, error)) (write, error) {
	media, body, err := c.body()
	if err != nil {
		return nil, err
	}
	object, oddities, err := codec.DecodeObject(media, body, c.target.BodyKind())
	return func(tx *pipeline.Tx) (pipeline.Result, error) {
		if err := tx.Judge(c.target, oddities); err != nil {
			return pipeline.Result{}, err
		}
		return do(tx, object)
	}, err
}

// post serves a POST whose body is an object.
func (c *call) post(do func(*pipeline.Tx, kinds.Object) (pipeline.Result, error)) (pipeline.Result, error) {
	var options metav1.CreateOptions
	if err := cmp.Or(c.options(&options), invalidOptions("CreateOptions", metavalidation.ValidateCreateOptions(&options))); err != nil {
		return pipeline.Result{}, err
	}
	step, err := c.withObject(do)
	if err != nil {
		return pipeline.Result{}, err
	}
	return c.commit(writing{options.DryRun, options.FieldManager, options.FieldValidation}, step)
}

func (c *call) create() error {
	result, err := c.post(func(tx *pipeline.Tx, object kinds.Object) (pipeline.Result, error) {
		return tx.Create(c.target, object)
	})
	if err != nil {
		return err
	}
	return c.answer(http.StatusCreated, result.Object)
}

func (c *call) bind() error {
	_, err := c.post(func(tx *pipeline.Tx, object kinds.Object) (pipeline.Result, error) {
		binding, _ := object.(*corev1.Binding)
		pod := c.target
		if pod.Kind == kinds.Binding {
			if binding.Name == "" {
				return pipeline.Result{}, apierrors.NewBadRequest("a Binding needs metadata.name, the name of its pod")
			}
			pod.Kind, pod.Name, pod.Subresource = kinds.Pod, binding.Name, "binding"
		}
		return pipeline.Result{}, tx.Bind(pod, binding)
	})
	if err != nil {
		return err
	}
	return c.succeed(http.StatusCreated, metav1.Status{Code: http.StatusCreated})
}

func (c *call) evict() error {
	options, eviction, err := c.question()
	if err != nil {
		return err
	}
	asked, _ := eviction.(*policyv1.Eviction)
	if asked.DeleteOptions != nil {
		options.DryRun = append(options.DryRun, asked.DeleteOptions.DryRun...)
	}
	if _, err := c.commit(writing{dryRun: options.DryRun}, func(tx *pipeline.Tx) (pipeline.Result, error) { return tx.Evict(c.target, asked) }); err != nil {
		return err
	}
	return c.succeed(http.StatusCreated, metav1.Status{Code: http.StatusCreated})
}

func (c *call) succeed(code int, status metav1.Status) error {
	status.APIVersion, status.Kind, status.Status = "v1", "Status", metav1.StatusSuccess
	return send(c.w, c.r, c.form.media, code, &status)
}

func (c *call) update() error {
	var options metav1.UpdateOptions
	if err := cmp.Or(c.options(&options), invalidOptions("UpdateOptions", metavalidation.ValidateUpdateOptions(&options))); err != nil {
		return err
	}
	step, err := c.withObject(func(tx *pipeline.Tx, object kinds.Object) (pipeline.Result, error) {
		return tx.Update(c.target, object)
	})
	if err != nil {
		return err
	}
	return c.commitAndAnswer(writing{options.DryRun, options.FieldManager, options.FieldValidation}, step)
}

func (c *call) patch() error {
	accepted := []types.PatchType{types.JSONPatchType, types.MergePatchType, types.ApplyYAMLPatchType}
	if c.target.Kind.Custom == nil {
		accepted = append(accepted, types.StrategicMergePatchType)
	}
	patchType, patch, err := typedBody(c, "", accepted...)
	if err != nil {
		return err
	}
	var options metav1.PatchOptions
	if err := cmp.Or(c.options(&options), invalidOptions("PatchOptions", metavalidation.ValidatePatchOptions(&options, patchType))); err != nil {
		return err
	}
	how := writing{options.DryRun, options.FieldManager, options.FieldValidation}
	if patchType != types.ApplyYAMLPatchType {
		return c.commitAndAnswer(how, func(tx *pipeline.Tx) (pipeline.Result, error) { return tx.Patch(c.target, patchType, patch) })
	}
	intent, repeated, err := readIntent(patch)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("error decoding YAML: %v", err))
	}
	return c.commitAndAnswer(how, func(tx *pipeline.Tx) (pipeline.Result, error) {
		if err := tx.Judge(c.target, repeated); err != nil {
			return pipeline.Result{}, err
		}
		return tx.Apply(c.target, intent, ptr.Deref(options.Force, false))
	})
}

func readIntent(patch []byte) (intent *unstructured.Unstructured, repeated []error, err error) {
	data, repeated, err := manifest.ToJSON(patch)
	if err != nil {
		return nil, nil, err
	}
	intent = &unstructured.Unstructured{}
	more, err := strictjson.UnmarshalStrict(data, &intent.Object)
	return intent, append(repeated, more...), err
}
