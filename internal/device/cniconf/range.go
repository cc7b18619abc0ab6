package cniconf

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// Range is one of whereabouts' ranges, as written.
type Range struct {
	// Text is a subnet, or FIRST-LAST/LENGTH.
	Text    string `json:"range"`
	Start   string `json:"range_start"`
	End     string `json:"range_end"`
	Exclude []string
}

// WhereaboutsRanges are those from each of which a pod gets one address.
func (i IPAM) WhereaboutsRanges() []Range {
	if i.Type != Whereabouts {
		return nil
	}
	ranges := slices.Concat([]Range{{i.Range, i.RangeStart, i.RangeEnd, i.Exclude}}, i.IPRanges)
	return slices.DeleteFunc(ranges, func(r Range) bool { return !r.Subnet().IsValid() })
}

// Reserves reports whether whereabouts also books each address outside its pool, for ranges that overlap.
func (i IPAM) Reserves() bool { return i.OverlappingRanges == nil || *i.OverlappingRanges }

// Subnet keeps the host bits, and is the zero value for bad text.
func (r Range) Subnet() netip.Prefix { return ParseCIDR(r.Text[strings.Index(r.Text, "-")+1:]) }

// Span is what the range asks for, which need not lie in its subnet.
func (r Range) Span() Span {
	if first, _, cut := strings.Cut(r.Text, "-"); cut {
		return Span{ParseIP(first), r.Subnet().Addr()}
	}
	hosts := r.hosts()
	return Span{cmp.Or(ParseIP(r.Start), hosts.First), cmp.Or(ParseIP(r.End), hosts.Last)}
}

// hosts lacks the subnet's first and last address, in IPv6 too.
func (r Range) hosts() Span {
	all := SpanOf(r.Subnet())
	return Span{all.First.Next(), all.Last.Prev()}
}

// Holes are the exclusions that parse.
func (r Range) Holes() (holes []Span) {
	for _, text := range r.Exclude {
		if prefix := ParseIPOrCIDR(text); prefix.IsValid() {
			holes = append(holes, SpanOf(prefix))
		}
	}
	return holes
}

// Usable is what whereabouts hands out. It ignores an end that does not fit.
func (r Range) Usable() []Span {
	usable, asked := r.hosts(), r.Span()
	if !usable.IsValid() {
		return nil
	}
	if usable.Holds(asked.First) {
		usable.First = asked.First
	}
	if usable.Holds(asked.Last) {
		usable.Last = asked.Last
	}
	return usable.Without(r.Holes())
}
