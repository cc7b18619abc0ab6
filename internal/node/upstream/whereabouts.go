package upstream

var (
	poolFull       = whereabouts.declare("pkg/allocate/allocate.go", "Could not allocate IP in range: ip: ")
	poolFullLast   = poolFull.then("%v", " / - ")
	poolFullSubnet = poolFullLast.then("%v", " / range: ")
	poolFullEnd    = poolFullSubnet.then("%s", " / excludeRanges: ")
)

// FullPool returns the range in which whereabouts has no address left, if that is how it failed.
func FullPool(text string) (first, last, subnet string, ok bool) {
	_, text, _ = poolFull.cut(text)
	first, text, _ = poolFullLast.cut(text)
	last, text, _ = poolFullSubnet.cut(text)
	subnet, _, ok = poolFullEnd.cut(text)
	return first, last, subnet, ok
}
