package store

import "context"

// CommitTogether makes one batch of transactions, and reports whether they counted as independent.
func (s *Store) CommitTogether(ctx context.Context, transactions []Transaction) (firsts []int64, independent bool, err error) {
	var all []*pending
	for _, transaction := range transactions {
		all = append(all, s.seal(transaction))
	}
	b := newBatch(all)
	// The second is what follows a lost answer.
	for range 2 {
		answer, err := s.send(ctx, b)
		if err != nil {
			return nil, false, err
		}
		b.settle(answer)
	}
	for _, p := range all {
		firsts = append(firsts, p.first)
	}
	return firsts, b.statement == commitIndependent, nil
}
