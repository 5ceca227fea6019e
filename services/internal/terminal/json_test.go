package terminal

import "testing"

func TestSafeJSONEscapesWhatAnEncoderLeaves(t *testing.T) {
	got := string(SafeJSON([]byte("[\n\"é\u009b2J\x7f\u202e\U000e0001\"]")))
	if want := "[\n" + `"é\u009b2J\u007f\u202e\udb40\udc01"]`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
