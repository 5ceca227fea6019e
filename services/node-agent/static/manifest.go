package static

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"wherry.dev/wherry/services/internal/check"
	"wherry.dev/wherry/services/internal/mirror"
	"wherry.dev/wherry/services/internal/podspec"
)

// parse returns the pod that a file stands for on a node. Its UID follows from what the file says, so
// an edit makes another pod, and a comment or an upgrade of Wherry does not.
func parse(content []byte, node string) (*corev1.Pod, error) {
	document, err := onlyDocument(content)
	if err != nil {
		return nil, err
	}
	var written corev1.Pod
	if err := yaml.Unmarshal(document, &written.TypeMeta); err != nil || written.APIVersion != "v1" || written.Kind != "Pod" {
		return nil, errors.New("it must have apiVersion v1 and kind Pod")
	}
	if err := yaml.UnmarshalStrict(document, &written); err != nil {
		return nil, err
	}
	if written.Name == "" {
		return nil, errors.New("metadata.name is required")
	}
	pod := &corev1.Pod{Spec: written.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: cmp.Or(written.Namespace, metav1.NamespaceDefault), Name: written.Name + "-" + node,
		UID: mirror.StaticUID(node, document), Generation: 1, Labels: written.Labels, Annotations: written.Annotations,
	}}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, mirror.HashAnnotation, string(pod.UID))
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, mirror.SourceAnnotation, mirror.FromFile)
	delete(pod.Annotations, corev1.MirrorPodAnnotationKey)
	// No taint stops a static pod, so none may evict its mirror.
	pod.Spec.Tolerations = append([]corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}}, pod.Spec.Tolerations...)
	pod.Spec.NodeName = node
	podspec.DefaultPod(&pod.Spec)
	podspec.PrepareNew(pod)
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: podspec.QOSClass(&pod.Spec)}
	return pod, validate(pod)
}

func validate(pod *corev1.Pod) error {
	if mirror.RefersToObjects(&pod.Spec) {
		return errors.New("a static pod cannot refer to a Secret, a ConfigMap, a ServiceAccount or a claim, and its volumes are emptyDir, hostPath, downwardAPI or image")
	}
	return check.Object(func(root check.Field) {
		root.Add(apivalidation.ValidateObjectMeta(&pod.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, root.Child("metadata").Path())...)
		podspec.ValidateNew(root, pod)
	}).ToAggregate()
}

// onlyDocument returns a file's document as JSON with sorted keys.
func onlyDocument(content []byte) (only []byte, err error) {
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content))); ; {
		document, err := reader.Read()
		if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		switch {
		case errors.Is(err, io.EOF) && only == nil:
			return nil, errors.New("it is empty")
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, fmt.Errorf("it is not YAML: %w", err)
		case string(document) == "null":
		case only != nil:
			return nil, errors.New("it has several documents; give each pod a file of its own")
		default:
			only = document
		}
	}
}
