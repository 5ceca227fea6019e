package images

import (
	"fmt"
	"testing"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/node-agent/engine"
)

func TestALoginGoesOnlyToItsRegistry(t *testing.T) {
	secrets := []*corev1.Secret{
		{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(`{"auths": {
			"https://index.docker.io/v1/": {"auth": "aHViOmE6Yg=="},
			"*.example.com": {"username": "any"},
			"eu.example.com/team": {"username": "team"}}}`)}},
		{Data: map[string][]byte{corev1.DockerConfigKey: []byte(`{"localhost:5000": {"username": "old"}}`)}},
	}
	for image, want := range map[string]string{
		"nginx": "[{hub a:b}]", "eu.example.com/team/app": "[{team } {any }]", "eu.example.com/teams/app": "[{any }]", "localhost:5000/app": "[{old }]",
		"localhost:5001/app": "[{ }]", "a.b.example.com/app": "[{ }]", "eu.example.com.example.org/app": "[{ }]",
	} {
		named, err := reference.ParseDockerRef(image)
		if err != nil {
			t.Fatal(err)
		}
		var accounts []engine.Login
		for _, as := range loginsFor(named, secrets) {
			accounts = append(accounts, as.Login)
		}
		if got := fmt.Sprint(accounts); got != want {
			t.Errorf("%s: got %s, want %s", image, got, want)
		}
	}
}
