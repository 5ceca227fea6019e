package docker

import (
	"strings"
	"testing"
)

func TestALogsEntriesBecomeItsLines(t *testing.T) {
	for name, c := range map[string]struct {
		sent       []string
		timestamps bool
		want       string
	}{
		"the same text at two times": {[]string{"T1 a b\n", "T2 a b\n"}, false, "a b\na b\n"},
		"a file started over":        {[]string{"T1 a\n", "T2 b\n", "T3 c\n", "T2 b\n", "T3 c\n", "T4 d\n"}, false, "a\nb\nc\nd\n"},
		"a long line":                {[]string{"T1 x", "T1 x", "T1 x\n", "T2 y"}, true, "T1 xxx\nT2 y"},
		"a long line started over":   {[]string{"T1 x", "T1 x\n", "T1 x", "T1 x\n", "T2 y\n"}, false, "xx\ny\n"},
	} {
		var got strings.Builder
		log := entries{out: &got, timestamps: c.timestamps, echoes: &echoes{}}
		for _, entry := range c.sent {
			if _, err := log.Write([]byte(entry)); err != nil {
				t.Fatal(err)
			}
		}
		if got.String() != c.want {
			t.Errorf("%s: got %q, want %q", name, &got, c.want)
		}
	}
}
