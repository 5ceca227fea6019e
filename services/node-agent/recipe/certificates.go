package recipe

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
)

// AnyTrustBundle stands for all of them among a pod's references, since any may come to match its labels.
var AnyTrustBundle = cache.ClusterTrustBundles.Ref("", "")

// Certificates returns those that a pod mounts.
func Certificates(pod *corev1.Pod) map[TokenFile]*corev1.PodCertificateProjection {
	wanted := map[TokenFile]*corev1.PodCertificateProjection{}
	for _, volume := range pod.Spec.Volumes {
		projected, _ := projection(volume)
		for _, source := range projected.Sources {
			if source.PodCertificate != nil {
				wanted[certificateFile(volume, source.PodCertificate)] = source.PodCertificate
			}
		}
	}
	return wanted
}

func certificateFile(volume corev1.Volume, source *corev1.PodCertificateProjection) TokenFile {
	return TokenFile{volume.Name, cmp.Or(source.CredentialBundlePath, source.KeyPath, source.CertificateChainPath)}
}

func (c content) addCertificate(pod *corev1.Pod, source *corev1.PodCertificateProjection, bundle string) error {
	key, chain := pem.Decode([]byte(bundle))
	if key == nil {
		return fmt.Errorf("the signer %q has not issued the certificate yet", source.SignerName)
	}
	for name, text := range map[string]string{
		source.CredentialBundlePath: bundle, source.KeyPath: string(pem.EncodeToMemory(key)), source.CertificateChainPath: string(chain),
	} {
		if name != "" {
			c.addPrivate(pod, name, text)
		}
	}
	return nil
}

func (c content) addTrust(source *corev1.ClusterTrustBundleProjection, all []*certificatesv1.ClusterTrustBundle) error {
	selector, err := metav1.LabelSelectorAsSelector(source.LabelSelector)
	if err != nil {
		return err
	}
	anchors := sets.New[string]()
	for _, bundle := range all {
		if ptr.Equal(source.Name, &bundle.Name) || ptr.Equal(source.SignerName, &bundle.Spec.SignerName) && selector.Matches(labels.Set(bundle.Labels)) {
			anchors.Insert(blocks(bundle.Spec.TrustBundle)...)
		}
	}
	switch {
	case len(anchors) > 0 || ptr.Deref(source.Optional, false):
		c.add(source.Path, []byte(strings.Join(sets.List(anchors), "")), nil)
		return nil
	case source.Name != nil:
		return missing("clustertrustbundle", *source.Name, nil)
	}
	return fmt.Errorf("no clustertrustbundle of the signer %q matches the labelSelector", ptr.Deref(source.SignerName, ""))
}

// blocks returns the PEM blocks of a text, each wrapped in the usual way, and without what stands between them.
func blocks(text string) (found []string) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		found = append(found, string(pem.EncodeToMemory(block)))
	}
	return found
}
