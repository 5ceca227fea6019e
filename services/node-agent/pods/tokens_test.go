package pods

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

func TestATokenIsReplacedBeforeItExpires(t *testing.T) {
	const minute, day = time.Minute, 24 * time.Hour
	for name, c := range map[string]struct {
		lifetime, watched time.Duration
		// The gateway refuses from the one time until the other.
		refusing   [2]time.Duration
		want       []time.Duration
		complaints bool
	}{
		"with a fifth of its life left": {lifetime: 10 * minute, watched: 20 * minute, want: []time.Duration{0, 8 * minute, 16 * minute}},
		"each day, if it lasts longer":  {lifetime: 1 << 32 * time.Second, watched: 2*day + minute, want: []time.Duration{0, day, 2 * day}},
		"quietly after one refusal": {
			lifetime: 10 * minute, watched: minute, refusing: [2]time.Duration{0, time.Millisecond}, want: []time.Duration{firstTokenRetry},
		},
		"soon after an outage": {
			lifetime: 10 * minute, watched: 10 * minute, refusing: [2]time.Duration{minute, 9 * minute},
			want: []time.Duration{0, 9*minute + 2700*time.Millisecond}, complaints: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.watched)
				defer cancel()
				var delivered []time.Duration
				began, complained := time.Now(), false
				renewal{
					issue: func() (credential, error) {
						if age := time.Since(began); c.refusing[0] <= age && age < c.refusing[1] {
							return credential{}, errors.New("refused")
						}
						return tokenOf(&wherryv1.IssueResponse{Token: "token", LifetimeSeconds: int64(c.lifetime / time.Second)}), nil
					},
					deliver:  func(string) { delivered = append(delivered, time.Since(began)) },
					complain: func(error) { complained = true },
				}.run(ctx)
				if !slices.Equal(delivered, c.want) || complained != c.complaints {
					t.Errorf("got tokens at %v and complaints %t, want %v and %t", delivered, complained, c.want, c.complaints)
				}
			})
		})
	}
}
