package replica

import "sync"

// encodings is what one event has been encoded as. There are seldom more than two.
type encodings struct {
	mu  sync.Mutex
	all []*encoding
}

type encoding struct {
	form any
	once sync.Once
	data []byte
	err  error
}

// Encoded returns what encode does, and calls it once for all the watchers who want one form.
func Encoded[Form comparable](e *Event, form Form, encode func() ([]byte, error)) ([]byte, error) {
	kept := e.encodings.Load()
	if kept == nil {
		return encode()
	}
	shared := encodingAs(kept, form)
	shared.once.Do(func() { shared.data, shared.err = encode() })
	return shared.data, shared.err
}

func encodingAs[Form comparable](kept *encodings, form Form) *encoding {
	kept.mu.Lock()
	defer kept.mu.Unlock()
	for _, one := range kept.all {
		if known, ok := one.form.(Form); ok && known == form {
			return one
		}
	}
	added := &encoding{form: form}
	kept.all = append(kept.all, added)
	return added
}
