package engine

// Progress is how far a pull has got. It has no layers until the registry has named them.
type Progress struct {
	Layers, LayersDone int
	Bytes              int64
}
