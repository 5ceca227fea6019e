package replica

// Pairs are an object's labels or fields, for a selector. A map of a few would take several times the room.
type Pairs []pair

type pair struct{ name, value string }

func pairsOf(set map[string]string) Pairs {
	pairs := make(Pairs, 0, len(set))
	for name, value := range set {
		pairs = append(pairs, pair{name, value})
	}
	return pairs
}

// Lookup returns the value of a name, and whether it is there.
func (p Pairs) Lookup(name string) (string, bool) {
	for _, one := range p {
		if one.name == name {
			return one.value, true
		}
	}
	return "", false
}

// Has reports whether a name is there.
func (p Pairs) Has(name string) bool {
	_, found := p.Lookup(name)
	return found
}

// Get returns the value of a name, or "".
func (p Pairs) Get(name string) string {
	value, _ := p.Lookup(name)
	return value
}
