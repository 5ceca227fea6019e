package spelling

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"web", "web-config", "database", "DB_URL", "db"}
	for name, want := range map[string]string{
		"wbe": "web", "web-confg": "web-config", "config": "web-config", "db_url": "DB_URL", "databse": "database",
		"queue": "", "xy": "", "": "", strings.Repeat("web", 200): "",
	} {
		if got := Nearest(name, names); got != want {
			t.Errorf("Nearest(%.20q) = %q, want %q", name, got, want)
		}
	}
}
