package images

import (
	"testing"

	"github.com/distribution/reference"

	"wherry.dev/wherry/services/node-agent/engine"
)

func TestWhoMayUseAPulledImage(t *testing.T) {
	ledger := Ledger(t.TempDir())
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want bool, why, image string, logins ...login) {
		t.Helper()
		named, err := reference.ParseDockerRef(image)
		if check(err); ledger.admits("sha256:1", named, logins) != want {
			t.Errorf("%s: want %t", why, want)
		}
	}
	const image = "example.com/app:1"
	named, err := reference.ParseDockerRef(image)
	check(err)
	account, other := engine.Login{Username: "a", Password: "b"}, engine.Login{Username: "a", Password: "c"}

	expect(true, "an image that no node pulled", image)
	pull, err := ledger.intend(named)
	check(err)
	expect(false, "a pull that is not recorded yet", image)
	check(ledger.record("sha256:1", named, login{account, "secret"}))
	pull.withdraw()
	expect(false, "no login", image, login{})
	expect(false, "another password", image, login{other, "another"})
	expect(false, "another name for the same image", "example.com/alias:1", login{account, "secret"})
	expect(true, "the same login in another Secret", "example.com/app:2", login{other, "another"}, login{account, "copy"})
	expect(true, "a new password in the same Secret", image, login{other, "secret"})
	check(ledger.record("sha256:1", named, login{}))
	expect(true, "a public image", image, login{other, "another"})
}
