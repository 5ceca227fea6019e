// Package terminal prepares text for a person's terminal, whether the CLI prints it or curl does.
package terminal

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Safe returns what somebody else has written as one line that cannot move the cursor, change a
// colour or reorder what follows. A character that could is spelt out, as in \x1b or \n.
func Safe(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			safe.WriteString(text[:size])
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return safe.String()
}

// Palette colours text, or leaves it plain. The zero value leaves it plain.
type Palette struct{ on bool }

// Is reports whether w is a terminal that takes escape codes.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// PaletteFor has colours only for a terminal, and not if NO_COLOR is set.
func PaletteFor(w io.Writer) Palette { return Palette{Is(w) && os.Getenv("NO_COLOR") == ""} }

func (p Palette) paint(code, text string) string {
	if !p.on || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p Palette) Bold(text string) string   { return p.paint("1", text) }
func (p Palette) Dim(text string) string    { return p.paint("2", text) }
func (p Palette) Red(text string) string    { return p.paint("31", text) }
func (p Palette) Green(text string) string  { return p.paint("32", text) }
func (p Palette) Yellow(text string) string { return p.paint("33", text) }
func (p Palette) Cyan(text string) string   { return p.paint("36", text) }
