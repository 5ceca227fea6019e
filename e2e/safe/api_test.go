package safe

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func TestTheKubeconfigReachesKubernetes137(t *testing.T) {
	if os.Getenv("WHERRY_DIR") == "" {
		t.Skip("run this suite with `docker compose run --rm e2e`")
	}
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(os.Getenv("WHERRY_DIR"), "kubeconfig"))
	if err != nil {
		t.Fatal(err)
	}
	version, err := kubernetes.NewForConfigOrDie(config).ServerVersion()
	if err != nil || version.Minor != "37" {
		t.Fatalf("the server's version is %v: %v", version, err)
	}
}
