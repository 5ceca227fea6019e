package differential

import (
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
	for _, prepare := range []func() error{connect, dropDefaultClass, readListed, discover} {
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

// dropDefaultClass makes Wherry like the peer, which has no default StorageClass to give to claims.
func dropDefaultClass() error {
	a, err := wherry.send(patch("/apis/storage.k8s.io/v1/storageclasses/standard", mergePatch, `{"metadata":{"annotations":null}}`))
	if err == nil && !a.ok() {
		err = fmt.Errorf("Wherry answered %d to a patch of its StorageClass", a.code)
	}
	return err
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
