package kernel

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
)

const (
	// socketBuffer must hold a whole transaction. It is a limit, and costs nothing until it is used.
	socketBuffer = 128 << 20
	// elementsPerMessage keeps a list of elements within the 64 KiB of a netlink attribute.
	elementsPerMessage = 500
)

// table is the only one that the proxy touches. Docker's resolver has rules in others.
var table = &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "wherry"}

// batch is one nftables transaction in the making.
type batch struct {
	*nftables.Conn
	err error
}

// transact commits all that build adds, or none of it.
func (k *Kernel) transact(build func(*batch)) error {
	options := []nftables.ConnOption{nftables.WithSockOptions(func(conn *netlink.Conn) error {
		return errors.Join(conn.SetWriteBuffer(socketBuffer), conn.SetReadBuffer(socketBuffer))
	})}
	if k.namespace.IsOpen() {
		options = append(options, nftables.WithNetNSFd(int(k.namespace)))
	}
	conn, err := nftables.New(options...)
	if err == nil {
		b := &batch{Conn: conn}
		build(b)
		if err = b.err; err == nil {
			err = conn.Flush()
		}
	}
	if err != nil {
		return fmt.Errorf("writing the nftables table %s: %w", table.Name, err)
	}
	return nil
}

// chain creates a chain if need be, and gives it exactly these rules.
func (b *batch) chain(chain *nftables.Chain, rules ...statement) {
	chain.Table = table
	b.AddChain(chain)
	b.FlushChain(chain)
	for _, rule := range rules {
		b.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
	}
}

// set creates a set if need be.
func (b *batch) set(set nftables.Set) { b.addSet(&set, nil) }

// numbering guards the library's counter of sets, which all its connections share.
var numbering sync.Mutex

func (b *batch) addSet(set *nftables.Set, elements []nftables.SetElement) {
	numbering.Lock()
	defer numbering.Unlock()
	b.err = errors.Join(b.err, b.AddSet(set, elements))
}

// change takes a set from one content to another. element encodes a key and its value.
func change[K, V comparable](b *batch, set nftables.Set, from, to map[K]V, element func(K, V) nftables.SetElement) {
	var removed, added []nftables.SetElement
	for key, value := range from {
		if now, ok := to[key]; !ok || now != value {
			removed = append(removed, nftables.SetElement{Key: element(key, value).Key})
		}
	}
	for key, value := range to {
		if was, ok := from[key]; !ok || was != value {
			added = append(added, element(key, value))
		}
	}
	for part := range slices.Chunk(removed, elementsPerMessage) {
		b.err = errors.Join(b.err, b.SetDeleteElements(&set, part))
	}
	for part := range slices.Chunk(added, elementsPerMessage) {
		b.err = errors.Join(b.err, b.SetAddElements(&set, part))
	}
}
