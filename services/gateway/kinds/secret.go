package kinds

import (
	"bytes"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/check"
)

// Secret holds credentials.
var Secret = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Secret"),
	Plural:           "secrets",
	Namespaced:       true,
	Columns:          columns{nameColumn, text("Type", "What the secret is for."), text("Data", "The number of keys."), ageColumn},
}, rules[corev1.Secret]{
	list:     &corev1.SecretList{},
	defaults: defaultSecret,
	validate: validateSecret,
	fields:   func(s *corev1.Secret) fields.Set { return fields.Set{"type": string(s.Type)} },
	cells:    func(s *corev1.Secret) []any { return []any{s.Name, string(s.Type), int64(len(s.Data)), age(s)} },
})

func defaultSecret(s *corev1.Secret) {
	if s.Type == "" {
		s.Type = corev1.SecretTypeOpaque
	}
	for key, value := range s.StringData {
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		s.Data[key] = []byte(value)
	}
	s.StringData = nil
}

func validateSecret(at check.Field, s, old *corev1.Secret) {
	if validateData(at.Child("data"), s.Data) > corev1.MaxSecretSize {
		at.Child("data").TooLong(corev1.MaxSecretSize)
	}
	validateSecretType(at, s)
	if old == nil {
		return
	}
	at.Child("type").Immutable(s.Type, old.Type)
	if !ptr.Deref(old.Immutable, false) {
		return
	}
	if !ptr.Deref(s.Immutable, false) {
		at.Child("immutable").Forbidden(sealed)
	}
	if !maps.EqualFunc(s.Data, old.Data, bytes.Equal) {
		at.Child("data").Forbidden(sealed)
	}
}

// validateSecretType checks that a Secret has what its type promises.
func validateSecretType(at check.Field, s *corev1.Secret) {
	has := func(key string) bool {
		_, found := s.Data[key]
		return found
	}
	require := func(key string) bool {
		if !has(key) {
			at.Child("data").Key(key).Required("a Secret of type " + string(s.Type) + " needs this key")
		}
		return has(key)
	}
	requireJSON := func(key string) {
		// The decoder's error would quote a part of the secret.
		if require(key) && json.Unmarshal(s.Data[key], new(map[string]json.RawMessage)) != nil {
			at.Child("data").Key(key).Invalid("<secret contents redacted>", "must be a JSON object")
		}
	}
	switch s.Type {
	case corev1.SecretTypeServiceAccountToken:
		at.Child("metadata", "annotations").Key(corev1.ServiceAccountNameKey).Present(s.Annotations[corev1.ServiceAccountNameKey])
	case corev1.SecretTypeDockercfg:
		requireJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		requireJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthUsernameKey) && !has(corev1.BasicAuthPasswordKey) {
			require(corev1.BasicAuthUsernameKey)
			require(corev1.BasicAuthPasswordKey)
		}
	case corev1.SecretTypeSSHAuth:
		at.Child("data").Key(corev1.SSHAuthPrivateKey).Present(string(s.Data[corev1.SSHAuthPrivateKey]))
	case corev1.SecretTypeTLS:
		require(corev1.TLSCertKey)
		require(corev1.TLSPrivateKeyKey)
	}
}
