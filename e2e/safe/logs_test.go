package safe

import (
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/e2e/cluster"
)

func TestLogsCanBeCutByTimeLinesAndBytes(t *testing.T) {
	u := newUser(t)
	u.Run(cluster.Pod{Name: "app", Container: "readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}"})
	follow := u.Start("logs", "--follow", "--timestamps", "app")
	write := func(line string) time.Time {
		u.Exec("app", "get", "http://localhost:8080/log/"+line, "1")
		follow.Await("Z " + line)
		stamp, text, _ := strings.Cut(u.Kubectl("logs", "app", "--timestamps", "--tail=1"), " ")
		at, err := time.Parse(time.RFC3339Nano, stamp)
		if err != nil || text != line {
			t.Fatalf("want a time and %q, got %q and %q", line, stamp, text)
		}
		return at
	}
	// The API's times are whole seconds, so one has to pass between the lines.
	between := write("early").Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(between))
	write("late")

	for flags, want := range map[string]string{
		"--since-time=" + between.Format(time.RFC3339): "late",
		"--since=1h":               "serving as app\nearly\nlate",
		"--tail=2":                 "early\nlate",
		"--tail=0":                 "",
		"--limit-bytes=9":          "serving a",
		"--limit-bytes=3 --tail=2": "ear",
		"--limit-bytes=7 --follow": "serving",
	} {
		if got := u.Kubectl(append([]string{"logs", "app"}, strings.Fields(flags)...)...); got != want {
			t.Errorf("with %s, got %q, want %q", flags, got, want)
		}
	}
	u.AwaitOutput("logs app --previous", "previous terminated container")
	u.Until("the lines are more than a second old", func() error {
		got := u.Kubectl("logs", "app", "--since=1s")
		return cluster.Unless(got == "", "the last second has %q", got)
	})
}
