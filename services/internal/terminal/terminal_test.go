package terminal

import (
	"strings"
	"testing"
)

func TestSafeSpellsOutWhatATerminalWouldActOn(t *testing.T) {
	for text, want := range map[string]string{
		`say "héllo" \ 世界`:      `say "héllo" \ 世界`,
		"\x1b[2Jgone":           `\x1b[2Jgone`,
		"one\r\ntwo\tthree":     `one\r\ntwo\tthree`,
		"\u009b31m":             `\u009b31m`,
		"\x9b31m":               `\x9b31m`,
		"left\u202eright\u2028": `left\u202eright\u2028`,
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestOnlyATerminalGetsColours(t *testing.T) {
	if got := PaletteFor(&strings.Builder{}).Red("no"); got != "no" {
		t.Errorf("a file got %q", got)
	}
	if got := (Palette{on: true}).Red("no"); got != "\x1b[31mno\x1b[0m" {
		t.Errorf("a terminal got %q", got)
	}
}
