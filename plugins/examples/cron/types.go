package main

import (
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Cron runs a Job on a schedule.
type Cron struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

type Spec struct {
	Schedule          string          `json:"schedule" doc:"Five cron fields, six with seconds first, or a word such as @daily."`
	TimeZone          string          `json:"timeZone,omitempty" doc:"Such as Europe/Paris. The default is UTC."`
	ConcurrencyPolicy string          `json:"concurrencyPolicy,omitempty" enum:"Allow,Forbid,Replace" doc:"For a run that is due while another goes on."`
	HistoryLimit      *uint           `json:"historyLimit,omitempty" doc:"How many finished Jobs stay. The default is 3."`
	Suspend           bool            `json:"suspend,omitempty"`
	Job               batchv1.JobSpec `json:"job"`
}

type Status struct {
	Active           int         `json:"active" doc:"How many Jobs are running."`
	LastScheduleTime metav1.Time `json:"lastScheduleTime,omitzero"`
}

func (spec *Spec) fillIn() {
	if spec.ConcurrencyPolicy == "" {
		spec.ConcurrencyPolicy = "Allow"
	}
	if spec.HistoryLimit == nil {
		spec.HistoryLimit = new(uint(3))
	}
}
