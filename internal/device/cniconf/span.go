package cniconf

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Span is the addresses from First to Last, of one family.
type Span struct{ First, Last netip.Addr }

// IsValid reports whether the span has an address.
func (s Span) IsValid() bool {
	return s.First.IsValid() && s.First.BitLen() == s.Last.BitLen() && !s.Last.Less(s.First)
}

// Holds reports whether addr is in the span.
func (s Span) Holds(addr netip.Addr) bool { return !addr.Less(s.First) && !s.Last.Less(addr) }

func (s Span) String() string {
	if s.First == s.Last {
		return s.First.String()
	}
	return s.First.String() + " to " + s.Last.String()
}

// SpanOf is all of a subnet.
func SpanOf(prefix netip.Prefix) Span {
	first := prefix.Masked().Addr()
	last := first.As16()
	for i, free := 15, first.BitLen()-prefix.Bits(); free > 0; i, free = i-1, free-8 {
		last[i] |= byte(1<<min(free, 8) - 1)
	}
	if first.Is4() {
		return Span{first, netip.AddrFrom16(last).Unmap()}
	}
	return Span{first, netip.AddrFrom16(last)}
}

// Without returns what is left of s outside the holes, in order.
func (s Span) Without(holes []Span) []Span {
	slices.SortFunc(holes, func(a, b Span) int { return a.First.Compare(b.First) })
	var rest []Span
	for _, hole := range holes {
		if hole.Last.Less(s.First) || s.Last.Less(hole.First) {
			continue
		}
		if s.First.Less(hole.First) {
			rest = append(rest, Span{s.First, hole.First.Prev()})
		}
		if !hole.Last.Less(s.Last) {
			return rest
		}
		s.First = hole.Last.Next()
	}
	return append(rest, s)
}

// ParseIP reads an address as net.ParseIP does, and gives the zero value for a bad one.
func ParseIP(text string) netip.Addr {
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" {
		return netip.Addr{}
	}
	return addr.Unmap()
}

// ParseCIDR keeps the host bits, and gives the zero value for bad text.
func ParseCIDR(text string) netip.Prefix {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix
	}
	// Plugins use net.ParseCIDR, which also takes a length such as 024.
	_, network, err := net.ParseCIDR(text)
	if err != nil {
		return netip.Prefix{}
	}
	addr, _, _ := strings.Cut(text, "/")
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(ParseIP(addr), bits)
}

// ParseIPOrCIDR takes a bare address as a subnet of one.
func ParseIPOrCIDR(text string) netip.Prefix {
	if addr := ParseIP(text); addr.IsValid() {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	return ParseCIDR(text)
}
