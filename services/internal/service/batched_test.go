package service

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// lineCounts has the number of lines in each write.
type lineCounts []int

func (c *lineCounts) Write(p []byte) (int, error) {
	*c = append(*c, strings.Count(string(p), "\n"))
	return len(p), nil
}

func TestLinesShareAWriteUnlessTheLogIsQuietOrOneIsAWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes lineCounts
		out := &batched{out: &writes}
		log := slog.New(prompt{slog.NewTextHandler(out, nil), out}).With("service", "test")
		expect := func(after time.Duration, want ...int) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			out.mu.Lock() // The timer writes under this.
			defer out.mu.Unlock()
			if !slices.Equal(writes, want) {
				t.Errorf("the writes had %v lines, want %v", writes, want)
			}
		}
		for range 4 {
			log.Info("step")
		}
		expect(0, 1)
		expect(batchSpan, 1, 3)
		log.Info("step")
		log.Warn("trouble")
		expect(0, 1, 3, 2)
		expect(batchSpan, 1, 3, 2)
		log.Info("step")
		expect(0, 1, 3, 2, 1)
	})
}
