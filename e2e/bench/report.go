package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"
)

// sample is one round's figure.
type sample struct {
	Row  string `json:"row"`
	Unit string `json:"unit"`
	// Column is a side, or a size.
	Column string  `json:"column"`
	Value  float64 `json:"value"`
}

type samples []sample

func (s *samples) recorder(column string) func(row, float64) {
	return func(r row, value float64) {
		log.Printf("  %s: %s %s", r.name, figure(value), r.unit)
		*s = append(*s, sample{r.name, r.unit, column, value})
	}
}

func (s samples) of(name, column string) (values []float64) {
	for _, one := range s {
		if one.Row == name && one.Column == column {
			values = append(values, one.Value)
		}
	}
	return values
}

// quantile interpolates between the two nearest values. There has to be one.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, fraction := math.Modf(q * float64(len(sorted)-1))
	below := int(whole)
	return sorted[below] + fraction*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// figure keeps three digits, or the whole part if that is longer.
func figure(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

// spread gives the median, and the least and the most.
func spread(values []float64) string {
	switch len(values) {
	case 0:
		return ""
	case 1:
		return figure(values[0])
	}
	return fmt.Sprintf("%s (%s–%s)", figure(quantile(values, 0.5)), figure(slices.Min(values)), figure(slices.Max(values)))
}

func verdict(r row, ours, theirs []float64) string {
	if len(ours) == 0 || len(theirs) == 0 {
		return "\t"
	}
	ratio := quantile(ours, 0.5) / quantile(theirs, 0.5)
	switch {
	case r.must == 0:
		return fmt.Sprintf("%.2f×\t", ratio)
	case r.meets(ratio, r.goal):
		return fmt.Sprintf("%.2f×\treaches the goal, %g×", ratio, r.goal)
	case r.meets(ratio, r.must):
		return fmt.Sprintf("%.2f×\treaches %g×; the goal is %g×", ratio, r.must, r.goal)
	}
	return fmt.Sprintf("%.2f×\tMISSES %g×", ratio, r.must)
}

func printComparison(out io.Writer, taken samples) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "MEDIAN (LEAST–MOST)\tUNIT\tWHERRY\tKUBERNETES\tON KINE\tRATIO\t")
	for _, r := range comparedRows {
		ours, theirs, onKine := taken.of(r.name, string(wherry)), taken.of(r.name, string(peer)), taken.of(r.name, string(kine))
		if len(ours)+len(theirs)+len(onKine) > 0 {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.name, r.unit, spread(ours), spread(theirs), spread(onKine), verdict(r, ours, theirs))
		}
	}
}

func printGrowth(out io.Writer, taken samples) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "FIGURE\tUNIT\tAT A TENTH\tAT FULL SIZE\tRATIO")
	for _, large := range taken {
		if small := taken.of(large.Row, tenth); large.Column == fullSize && len(small) == 1 {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.2f×\n", large.Row, large.Unit, figure(small[0]), figure(large.Value), large.Value/small[0])
		}
	}
}
