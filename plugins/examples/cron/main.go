// An example controller: runs Jobs on a cron schedule. Its rule is the kind's defaulting and validation.
package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"trimtab.dev/trimtab"
)

// longestName leaves room for the time in a Job's name, which must fit in a label.
const longestName = 52

var (
	crons = trimtab.KindOf[Cron]("examples.trimtab.dev/v1", "Cron")
	jobs  = trimtab.KindOf[batchv1.Job]("batch/v1", "Job")
)

func init() {
	trimtab.Register(trimtab.Plugin{
		Name: "cron",
		Describe: func(m *trimtab.Manifest) {
			m.Defines(crons.Definition())
			m.Controls(crons.APIVersion, crons.Name)
			m.RuleFor(crons.Group(), crons.Name)
			m.Access("batch", "Job", trimtab.Manage)
			m.AllowEmpty()
			// A Job that is replaced goes before its successor comes.
			m.Prune(trimtab.AtOnce)
		},
		Controller: trimtab.Controller[Cron]{Reconcile: reconcile},
		Rule:       trimtab.Rule[Cron]{Adjust: admit},
	})
}

func admit(cx *trimtab.Context, change *trimtab.Change[Cron]) (trimtab.Verdict, error) {
	change.Desired.Spec.fillIn()
	_, _, err := change.Desired.Spec.times(cx.Now(), cx.Now())
	if len(change.Desired.Name) > longestName {
		err = fmt.Errorf("metadata.name: it is over the limit of %d characters", longestName)
	}
	if err != nil {
		return trimtab.Verdict{Ruling: trimtab.Deny, Reason: trimtab.Because("InvalidCron", "%v", err)}, nil
	}
	return trimtab.Verdict{Ruling: trimtab.Pass}, nil
}

func reconcile(cx *trimtab.Context, cron *Cron) (plan trimtab.Plan, err error) {
	// The rule does not run where admission is off.
	cron.Spec.fillIn()
	existing, err := jobs.Children(cx)
	if err != nil {
		return plan, err
	}
	// A run counts once its Job is seen. The memo remembers it after that Job has gone.
	last, _ := strconv.ParseInt(cx.Memo(), 10, 64)
	var active, finished []*batchv1.Job
	for _, job := range existing {
		last = max(last, scheduledAt(job))
		if isFinished(job) {
			finished = append(finished, job)
		} else if job.DeletionTimestamp == nil {
			active = append(active, job)
		}
	}
	due, next, err := cron.Spec.times(time.Unix(max(last, cron.CreationTimestamp.Unix()), 0), cx.Now())
	if err != nil {
		return plan, trimtab.Permanent("InvalidCron", "%v", err)
	}

	if policy := cron.Spec.ConcurrencyPolicy; !due.IsZero() && !cron.Spec.Suspend && (policy != "Forbid" || active == nil) {
		plan.Children = []any{jobFor(cron, due)}
		if policy == "Replace" {
			active = nil
		}
	}
	// Children come sorted by name, and so by time.
	finished = finished[len(finished)-int(min(*cron.Spec.HistoryLimit, uint(len(finished)))):]
	for _, job := range slices.Concat(finished, active) {
		plan.Keep = append(plan.Keep, jobs.Ref(job.Name))
	}
	status := Status{Active: len(active)}
	if last != 0 {
		plan.Memo, status.LastScheduleTime = strconv.FormatInt(last, 10), metav1.Unix(last, 0)
	}
	plan.Status, plan.RecheckAfter = status, next.Sub(cx.Now())
	return plan, nil
}

func jobFor(cron *Cron, due time.Time) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprintf("%s-%d", cron.Name, due.Unix()),
			// A run that is under way, or has failed, is no fault of the schedule's.
			Annotations: map[string]string{"trimtab.dev/health": "ignore"},
		},
		Spec: cron.Spec.Job,
	}
}

func scheduledAt(job *batchv1.Job) int64 {
	seconds, _ := strconv.ParseInt(job.Name[strings.LastIndex(job.Name, "-")+1:], 10, 64)
	return seconds
}

func isFinished(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(it batchv1.JobCondition) bool {
		return (it.Type == batchv1.JobComplete || it.Type == batchv1.JobFailed) && it.Status == "True"
	})
}

func main() {}
