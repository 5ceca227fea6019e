package differential

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"sync/atomic"
	"testing"
)

var (
	onlyKind = flag.String("kind", "", "a regular expression for the whole name of the kinds to compare")
	seed     = flag.Uint64("seed", 1, "decides the random sequences")
)

// totals are what a run has compared.
var totals struct{ requests, refused, events, listed, unlisted atomic.Int64 }

func TestMain(m *testing.M) {
	flag.Parse()
	if os.Getenv("DIFFERENTIAL_DIR") == "" {
		fmt.Println("Skipped: `make differential` starts the servers that this suite needs.")
		return
	}
	for _, prepare := range []func() error{connect, evenOutClasses, readListed, discover} {
		if err := prepare(); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	}
	code := m.Run()
	if whole := *onlyKind == "" && flag.Lookup("test.run").Value.String() == ""; whole {
		for _, pattern := range unusedPatterns() {
			fmt.Printf("docs/compatibility.md lists `%s`, and there is no such difference.\n", pattern)
			code = 1
		}
	}
	fmt.Printf("%d requests to each server (%d refused), %d watch events, seed %d: %d listed differences, %d others\n",
		totals.requests.Load(), totals.refused.Load(), totals.events.Load(), *seed, totals.listed.Load(), totals.unlisted.Load())
	os.Exit(code)
}

// evenOutClasses gives both sides Wherry's StorageClass and IngressClass, since even a list that
// leaves one out pages past it. They are the default on neither, because the peer has none.
func evenOutClasses() error {
	return errors.Join(
		evenOut("/apis/storage.k8s.io/v1/storageclasses/standard", `{"apiVersion":"storage.k8s.io/v1","kind":"StorageClass","metadata":{"name":"standard"},"provisioner":"docker.wherry.dev"}`),
		evenOut("/apis/networking.k8s.io/v1/ingressclasses/wherry", `{"apiVersion":"networking.k8s.io/v1","kind":"IngressClass","metadata":{"name":"wherry"},"spec":{"controller":"wherry.dev/ingress"}}`))
}

func evenOut(path, class string) error {
	requests := both[request]{
		peer:   patch(path+"?fieldManager=differential", applyPatch, class),
		wherry: patch(path, mergePatch, `{"metadata":{"annotations":null}}`),
	}
	for s, r := range requests {
		a, err := side(s).send(r)
		if err != nil {
			return err
		}
		if !a.ok() {
			return fmt.Errorf("the %s side answered %d to %s", side(s), a.code, r)
		}
	}
	return nil
}

func chosen(kind string) bool {
	return *onlyKind == "" || regexp.MustCompile("^(?i:"+*onlyKind+")$").MatchString(kind)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
