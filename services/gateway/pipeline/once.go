package pipeline

// memory holds, for each key, what Once has returned for it, in order.
type memory map[string][]any

// Once returns what produce does or, if the request's work is being run again, what it did at the
// same point before. It is for what must not differ between runs, or happen twice: a random name, a
// call to a webhook. A key goes with one type.
func Once[T any](tx *Tx, key string, produce func() T) T {
	turn := tx.asked[key]
	tx.asked[key]++
	if turn == len(tx.memory[key]) {
		tx.memory[key] = append(tx.memory[key], produce())
	}
	value, _ := tx.memory[key][turn].(T)
	return value
}
