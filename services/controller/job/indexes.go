package job

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// span is a run of indexes, with both ends included.
type span struct{ first, last int }

// indexes is a set as ascending spans that do not touch, since a Job may have 2^31 of them.
type indexes []span

// parseIndexes reads a list such as "1,3-5,7" that validation has passed, and keeps those below limit.
func parseIndexes(text string, limit int) (set indexes) {
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		first, err := strconv.Atoi(from)
		last := first
		if isRange && err == nil {
			last, err = strconv.Atoi(to)
		}
		if err != nil || first >= limit {
			break
		}
		if last = min(last, limit-1); len(set) > 0 && set[len(set)-1].last+1 == first {
			set[len(set)-1].last = last
		} else {
			set = append(set, span{first, last})
		}
	}
	return set
}

func (set indexes) String() string {
	items := make([]string, len(set))
	for i, s := range set {
		switch s.last - s.first {
		case 0:
			items[i] = strconv.Itoa(s.first)
		case 1:
			items[i] = fmt.Sprintf("%d,%d", s.first, s.last)
		default:
			items[i] = fmt.Sprintf("%d-%d", s.first, s.last)
		}
	}
	return strings.Join(items, ",")
}

// search returns the position of the first span that does not end before index.
func (set indexes) search(index int) int {
	return sort.Search(len(set), func(i int) bool { return set[i].last >= index })
}

// skip returns the first index from this one on that is not in the set.
func (set indexes) skip(index int) int {
	if i := set.search(index); i < len(set) && set[i].first <= index {
		return set[i].last + 1
	}
	return index
}

func (set indexes) has(index int) bool { return set.skip(index) != index }

func (set indexes) with(index int) indexes {
	from, joined := set.search(index-1), span{index, index}
	to := from
	for ; to < len(set) && set[to].first <= index+1; to++ {
		joined = span{min(joined.first, set[to].first), max(joined.last, set[to].last)}
	}
	return slices.Replace(set, from, to, joined)
}

func (set indexes) count() (n int) {
	for _, s := range set {
		n += s.last - s.first + 1
	}
	return n
}

// shared counts the indexes that are in both sets.
func (set indexes) shared(other indexes) (n int) {
	for len(set) > 0 && len(other) > 0 {
		n += max(0, min(set[0].last, other[0].last)-max(set[0].first, other[0].first)+1)
		if set[0].last < other[0].last {
			set = set[1:]
		} else {
			other = other[1:]
		}
	}
	return n
}

// noIndex is the index of a pod of a Job that is not Indexed, or one whose annotation is damaged.
const noIndex = -1

func indexOf(pod *corev1.Pod) int {
	index, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	if err != nil || index < 0 {
		return noIndex
	}
	return index
}
