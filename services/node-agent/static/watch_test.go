package static

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAFolderThatIsMadeLaterIsWatchedToo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "node-1")
	changes := watch(path)
	defer changes.close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, change := range []func() error{
		func() error { return os.Mkdir(path, 0o700) },
		func() error { return os.WriteFile(filepath.Join(path, "web.yaml"), nil, 0o600) },
	} {
		changes.renew()
		if err := change(); err != nil {
			t.Fatal(err)
		}
		if changes.await(ctx, time.Hour); ctx.Err() != nil {
			t.Fatal("a change was not heard of")
		}
	}
}
