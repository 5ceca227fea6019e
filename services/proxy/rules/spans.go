package rules

import (
	"encoding/binary"
	"math"
	"net/netip"
	"slices"
)

// Span is the IPv4 addresses from First to Last.
type Span struct{ First, Last netip.Addr }

// Spans is a set of addresses. Its spans are in order, and no two of them touch.
type Spans []Span

var everywhere = Spans{spanOf(netip.PrefixFrom(netip.IPv4Unspecified(), 0))}

func spanOf(prefix netip.Prefix) Span {
	first := prefix.Masked().Addr()
	last := first.As4()
	binary.BigEndian.PutUint32(last[:], binary.BigEndian.Uint32(last[:])|math.MaxUint32>>prefix.Bits())
	return Span{first, netip.AddrFrom4(last)}
}

// union reorders its argument.
func union(spans []Span) (joined Spans) {
	slices.SortFunc(spans, func(a, b Span) int { return a.First.Compare(b.First) })
	for _, span := range spans {
		switch last := len(joined) - 1; {
		case last < 0 || joined[last].Last.Less(span.First.Prev()):
			joined = append(joined, span)
		case joined[last].Last.Less(span.Last):
			joined[last].Last = span.Last
		}
	}
	return joined
}

func (s Spans) without(hole Span) (rest Spans) {
	for _, span := range s {
		if span.Last.Less(hole.First) || hole.Last.Less(span.First) {
			rest = append(rest, span)
			continue
		}
		if span.First.Less(hole.First) {
			rest = append(rest, Span{span.First, hole.First.Prev()})
		}
		if hole.Last.Less(span.Last) {
			rest = append(rest, Span{hole.Last.Next(), span.Last})
		}
	}
	return rest
}

func (s Spans) contains(address netip.Addr) bool {
	i, _ := slices.BinarySearchFunc(s, address, func(span Span, address netip.Addr) int { return span.Last.Compare(address) })
	return i < len(s) && !address.Less(s[i].First)
}
