package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// catchUp is how late a missed run may still start.
const catchUp = time.Hour

var parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// times returns the latest run in (last, now], which is zero if there is none, and the first after now.
func (spec *Spec) times(last, now time.Time) (due, next time.Time, err error) {
	zone, err := time.LoadLocation(spec.TimeZone)
	if err != nil {
		return due, next, fmt.Errorf("spec.timeZone: there is no zone %q", spec.TimeZone)
	}
	if strings.Contains(spec.Schedule, "TZ=") || strings.HasPrefix(spec.Schedule, "@every") {
		return due, next, errors.New("spec.schedule: it must name times of day, and leave their zone to spec.timeZone")
	}
	schedule, err := parser.Parse(spec.Schedule)
	if err != nil {
		return due, next, fmt.Errorf("spec.schedule: %w", err)
	}
	if earliest := now.Add(-catchUp); last.Before(earliest) {
		last = earliest
	}
	for next = schedule.Next(last.In(zone)); !next.After(now); next = schedule.Next(next) {
		if next.IsZero() {
			return due, next, errors.New("spec.schedule: that date never comes")
		}
		due = next
	}
	return due, next, nil
}
