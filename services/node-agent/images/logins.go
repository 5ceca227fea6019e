package images

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"wherry.dev/wherry/services/node-agent/engine"
)

// accounts is the content of a pull secret, by registry.
type accounts map[string]struct{ Username, Password, Auth string }

// login is an account, and the Secret that it came from. Its zero value is anonymous.
type login struct {
	engine.Login
	secret types.UID
}

// loginsFor returns the logins to try for an image: those that match, or else the anonymous one.
func loginsFor(image reference.Named, secrets []*corev1.Secret) []login {
	var logins []login
	for _, secret := range secrets {
		all := accountsOf(secret)
		// The longer of two keys that both match is the more exact.
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(all))) {
			if !covers(key, image) {
				continue
			}
			account := engine.Login{Username: all[key].Username, Password: all[key].Password}
			if pair, err := base64.StdEncoding.DecodeString(all[key].Auth); err == nil && len(pair) > 0 {
				account.Username, account.Password, _ = strings.Cut(string(pair), ":")
			}
			logins = append(logins, login{account, secret.UID})
		}
	}
	if logins == nil {
		return []login{{}}
	}
	return logins
}

// accountsOf reads either format. The gateway has checked that it is JSON.
func accountsOf(secret *corev1.Secret) accounts {
	var config struct{ Auths accounts }
	if json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) != nil {
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
	}
	return config.Auths
}

// covers reports whether a key such as "https://index.docker.io/v1/" or "*.example.com/team"
// stands for an image.
func covers(key string, image reference.Named) bool {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://")
	host, prefix, _ := strings.Cut(strings.TrimSuffix(key, "/"), "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	// A star stands for one label of the name, as it does for one part of a path.
	labels := strings.NewReplacer(".", "/")
	matches, _ := path.Match(labels.Replace(host), labels.Replace(reference.Domain(image)))
	return matches && (prefix == "" || prefix == "v1" || prefix == "v2" || strings.HasPrefix(reference.Path(image)+"/", prefix+"/"))
}
