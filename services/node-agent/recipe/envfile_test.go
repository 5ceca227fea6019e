package recipe

import "testing"

func TestEnvFiles(t *testing.T) {
	for text, want := range map[string]string{
		"# K='no'\n\n  A='1'\nK='a # $b' # why\nK='later'": "a # $b",
		"A='one\nK=two'\nK='x\ny'\n":                       "x\ny",
		"K=''":                                             "",
		"KK='1'":                                           "unset",
		"A='1'\nK=plain\nB='2'":                            "line 2 is not of the form KEY='value'",
		"K = 'spaced'":                                     "line 1 is not of the form KEY='value'",
		"K='open":                                          "line 1 is not of the form KEY='value'",
		"K='a'b":                                           "line 1 is not of the form KEY='value'",
	} {
		value, set, err := lookUp(text, "K")
		if !set {
			value = "unset"
		}
		if got := orError(value, err); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
