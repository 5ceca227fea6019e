package podnet

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestNoAddressIsHeldTwice(t *testing.T) {
	var pool Pool
	within, random := netip.MustParsePrefix("10.244.1.0/29"), rand.New(rand.NewPCG(1, 1))
	first, last := netip.MustParseAddr("10.244.1.2"), netip.MustParseAddr("10.244.1.6")
	held := map[types.UID]netip.Addr{"0": last}
	pool.Claim("0", last)
	pool.Claim("1", last)
	for range 2000 {
		uid := types.UID(fmt.Sprint(random.IntN(8)))
		if random.IntN(3) == 0 {
			pool.Release(uid)
			delete(held, uid)
			continue
		}
		address, err := pool.Take(uid, within)
		if full := len(held) == 5 && !held[uid].IsValid(); full != (err != nil) {
			t.Fatalf("with %v held, pod %s got %v", held, uid, err)
		} else if full {
			continue
		}
		for other, has := range held {
			if (other == uid) != (has == address) {
				t.Fatalf("with %v held, pod %s got %s", held, uid, address)
			}
		}
		if held[uid] = address; address.Less(first) || last.Less(address) {
			t.Fatalf("%s is not for pods", address)
		}
	}
}

func TestAFreedAddressRests(t *testing.T) {
	var pool Pool
	within := netip.MustParsePrefix("10.244.1.0/24")
	freed, _ := pool.Take("a", within)
	pool.Release("a")
	if next, err := pool.Take("b", within); next == freed || err != nil {
		t.Errorf("after %s came %s (%v)", freed, next, err)
	}
}
