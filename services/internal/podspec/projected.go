package podspec

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// The lifetimes that a projected credential may ask for, in seconds.
const (
	minTokenSeconds       = 10 * 60
	maxTokenSeconds       = 1 << 32
	minCertificateSeconds = 60 * 60
	maxCertificateSeconds = 91 * 24 * 60 * 60
	// Kubernetes' own signers issue for a day at most.
	maxBuiltInCertificateSeconds = 24 * 60 * 60
)

func validateProjected(at check.Field, volume *corev1.ProjectedVolumeSource) {
	validateMode(at.Child("defaultMode"), volume.DefaultMode)
	paths := map[string]bool{}
	write := func(path string) {
		if paths[path] && path != "" {
			at.Invalid(path, "two sources write this file")
		}
		paths[path] = true
	}
	keyFiles := func(at check.Field, name string, items []corev1.KeyToPath) {
		at.Child("name").Present(name)
		validateKeyFiles(at.Child("items"), items)
		for _, item := range items {
			write(item.Path)
		}
	}
	for i, p := range volume.Sources {
		source := at.Child("sources").Index(i)
		if s := p.Secret; s != nil {
			keyFiles(source.Child("secret"), s.Name, s.Items)
		}
		if s := p.ConfigMap; s != nil {
			keyFiles(source.Child("configMap"), s.Name, s.Items)
		}
		if s := p.DownwardAPI; s != nil {
			for _, file := range s.Items {
				validateDownwardFile(source.Child("downwardAPI"), file)
				write(file.Path)
			}
		}
		if s := p.ServiceAccountToken; s != nil {
			check.Between(source.Child("serviceAccountToken", "expirationSeconds"), s.ExpirationSeconds, minTokenSeconds, maxTokenSeconds)
			at.Child("path").Needs(s.Path, fileInVolume)
		}
		if s := p.ClusterTrustBundle; s != nil {
			validateTrustBundle(source.Child("clusterTrustBundle"), s)
			write(s.Path)
		}
		if s := p.PodCertificate; s != nil {
			validatePodCertificate(source.Child("podCertificate"), s)
			write(s.CredentialBundlePath)
			write(s.KeyPath)
			write(s.CertificateChainPath)
		}
		if check.Count(p.Secret != nil, p.ConfigMap != nil, p.DownwardAPI != nil,
			p.ServiceAccountToken != nil, p.ClusterTrustBundle != nil, p.PodCertificate != nil) > 1 {
			source.Forbidden("each source needs an item of its own")
		}
	}
}

func validateTrustBundle(at check.Field, s *corev1.ClusterTrustBundleProjection) {
	switch {
	case s.Name != nil && s.SignerName != nil:
		at.Invalid(s, "name and signerName exclude each other")
	case s.Name != nil:
		// A signer's bundles have its name in front, with colons for the slashes.
		at.Child("name").Present(*s.Name)
		at.Child("name").DNSSubdomain((*s.Name)[strings.LastIndex(*s.Name, ":")+1:])
		if s.LabelSelector != nil {
			at.Child("labelSelector").Invalid(s.LabelSelector, "cannot be set together with name")
		}
	case s.SignerName != nil:
		at.Child("signerName").SignerName(*s.SignerName)
		at.Child("labelSelector").Selector(s.LabelSelector)
	default:
		at.Required("needs name or signerName")
	}
	at.Child("path").Needs(s.Path, fileInVolume)
}

func validatePodCertificate(at check.Field, s *corev1.PodCertificateProjection) {
	at.Child("signerName").SignerName(s.SignerName)
	check.OneOf(at.Child("keyType"), &s.KeyType, "RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519")
	longest := int32(maxCertificateSeconds)
	if domain, _, _ := strings.Cut(s.SignerName, "/"); strings.HasSuffix("."+domain, ".kubernetes.io") {
		longest = maxBuiltInCertificateSeconds
	}
	// Clients match on these words.
	switch at, seconds := at.Child("maxExpirationSeconds"), ptr.Deref(s.MaxExpirationSeconds, longest); {
	case seconds < minCertificateSeconds:
		at.Invalid(seconds, fmt.Sprint("if provided, maxExpirationSeconds must be >= ", minCertificateSeconds))
	case seconds > longest:
		at.Invalid(seconds, fmt.Sprint("if provided, maxExpirationSeconds must be <= ", longest))
	}
	at.Child("credentialBundlePath").Format(s.CredentialBundlePath, fileInVolume)
	at.Child("keyPath").Format(s.KeyPath, fileInVolume)
	at.Child("certificateChainPath").Format(s.CertificateChainPath, fileInVolume)
	if s.CredentialBundlePath+s.KeyPath+s.CertificateChainPath == "" {
		at.Required("needs credentialBundlePath, keyPath or certificateChainPath")
	}
	for key := range check.Sorted(s.UserAnnotations) {
		at.Add(validation.IsDomainPrefixedKey(at.Child("userAnnotations").Path(), strings.ToLower(key))...)
	}
}

// validateVolumesInPod checks what a template may leave open, but a pod may not.
func validateVolumesInPod(at check.Field, spec *corev1.PodSpec) {
	for i, volume := range spec.Volumes {
		if volume.Projected == nil || spec.ServiceAccountName != "" {
			continue
		}
		for j, source := range volume.Projected.Sources {
			if source.ServiceAccountToken != nil {
				at.Index(i).Child("projected", "sources").Index(j).Child("serviceAccountToken").Forbidden("needs the pod to have a serviceAccountName")
			}
		}
	}
}
