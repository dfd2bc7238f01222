package main

import (
	"fmt"
	"testing"
	"time"

	"trimtab.dev/trimtab"
)

var noon = time.Date(2026, time.July, 1, 12, 0, 0, 0, time.UTC)

func TestAScheduleFollowsItsZoneThroughTheYear(t *testing.T) {
	spec := Spec{Schedule: "0 9 * * *", TimeZone: "America/New_York"}
	for now, hour := range map[time.Time]int{noon: 13, noon.AddDate(0, 6, 0): 14} {
		if _, next, err := spec.times(now, now); err != nil || next.UTC().Hour() != hour {
			t.Errorf("after %v comes %v, with the error %v", now, next, err)
		}
	}
}

func TestEachPolicyTreatsARunningJobInItsOwnWay(t *testing.T) {
	for policy, want := range map[string]string{"Allow": "1 new, 1 kept", "Forbid": "0 new, 1 kept", "Replace": "1 new, 0 kept"} {
		cron := &Cron{Spec: Spec{Schedule: "@hourly", ConcurrencyPolicy: policy}}
		cron.Name = "report"
		host := trimtab.Fake{Now: noon, Children: []any{jobFor(cron, noon.Add(-time.Hour))}}
		plan, err := reconcile(host.Context(), cron)
		if got := fmt.Sprintf("%d new, %d kept", len(plan.Children), len(plan.Keep)); err != nil || got != want {
			t.Errorf("%s: %s, with the error %v", policy, got, err)
		}
	}
}
