package cronjob

import (
	"fmt"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"
)

// manyMissed is how many starts may pass unused before users are warned.
const manyMissed = 100

func parse(c *batchv1.CronJob) (cron.Schedule, error) {
	schedule, err := cron.ParseStandard(fmt.Sprintf("CRON_TZ=%s %s", ptr.Deref(c.Spec.TimeZone, "UTC"), c.Spec.Schedule))
	if err != nil {
		return nil, fmt.Errorf("reading the schedule %q: %w", c.Spec.Schedule, err)
	}
	return schedule, nil
}

// starts returns the last start in (since, now], which is zero if there is none, and the first after now.
func starts(schedule cron.Schedule, since, now time.Time) (last, next time.Time) {
	from := since
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		from = since.Add(max(0, now.Sub(since).Truncate(every.Delay)-every.Delay))
	} else {
		// A schedule only counts forwards. Starting close to now keeps years of missed starts cheap.
		for back := time.Minute; back > 0 && back < now.Sub(since); back *= 2 {
			if due(schedule.Next(now.Add(-back)), now) {
				from = now.Add(-back)
				break
			}
		}
	}
	for next = schedule.Next(from); due(next, now); next = schedule.Next(next) {
		last = next
	}
	return last, next
}

// due takes the zero time, which a schedule returns when it never comes round, for never.
func due(start, now time.Time) bool { return !start.IsZero() && !start.After(now) }

func missedMany(schedule cron.Schedule, since, now time.Time) bool {
	for range manyMissed + 1 {
		if since = schedule.Next(since); !due(since, now) {
			return false
		}
	}
	return true
}
