// Package statusview gathers what someone on call wants to know about one Subscription: its
// objects, its children, the first cause of trouble, and what to run next. It reads with the
// caller's rights, leaves out what those do not cover, and neither writes nor prints.
//
// Only load.go makes requests. The JSON form of the types is the output of "tplsync status NAME -o json".
package statusview

import (
	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/workload"
	"github.com/tplsync/tplsync/internal/status/summary"
	"github.com/tplsync/tplsync/pkg/report"
)

// Subscription is the whole view of one.
type Subscription struct {
	summary.Subscription

	// Cause is set unless the Subscription is ready.
	Cause *Cause `json:"cause,omitempty"`
	Notes []Note `json:"notes,omitempty"`

	// ObjectsFrom is empty if the objects are not known.
	ObjectsFrom Origin          `json:"objectsFrom,omitempty"`
	Objects     []report.Object `json:"objects,omitempty"`
	// Children are the Subscriptions among the objects. One that cannot be read says so in its reason.
	Children     []summary.Subscription `json:"children,omitempty"`
	Dependencies []summary.Subscription `json:"dependencies,omitempty"`

	Suspended       bool                      `json:"suspended,omitempty"`
	SuspendReason   string                    `json:"suspendReason,omitempty"`
	Rollback        *v1alpha1.RollbackStatus  `json:"rollback,omitempty"`
	PendingApproval *v1alpha1.PendingApproval `json:"pendingApproval,omitempty"`
	LastChange      *v1alpha1.HistoryEntry    `json:"lastChange,omitempty"`
	LastMove        *v1alpha1.Move            `json:"lastMove,omitempty"`

	// Omissions say what the view lacks, and why.
	Omissions []string `json:"omissions,omitempty"`
}

// Origin says where a list of objects comes from.
type Origin string

// The origins.
const (
	// FromRecord is the manager's record, compared with the live objects.
	FromRecord Origin = "record"
	// FromHistory is the newest entry of the history, with the states that the Subscription's status reports.
	FromHistory Origin = "history"
)

// Cause is the first thing to fix.
type Cause struct {
	// Path leads to the Subscription that has the cause. It is empty if that is the one in view.
	Path []Step `json:"path,omitempty"`
	// Failure has only a reason and a message if the cause concerns the whole Subscription.
	v1alpha1.Failure
	// Problem is set if the object's Pods have been read, and explain it.
	Problem *workload.Problem `json:"problem,omitempty"`
	// Command tells more, or ends the trouble.
	Command string `json:"command"`
}

// Step leads from one Subscription to another that it waits for.
type Step struct {
	Relation  Relation `json:"relation"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
}

// Relation is what one Subscription is to another.
type Relation string

// The relations.
const (
	Child      Relation = "child"
	Dependency Relation = "dependency"
)

// Note is something to know before acting, with the command to run next.
type Note struct {
	Topic   Topic  `json:"topic"`
	Message string `json:"message"`
	// Details are further lines.
	Details []string `json:"details,omitempty"`
	Command string   `json:"command"`
}

// Topic is what a note is about. The set may grow.
type Topic string

// The topics. The first three are also reasons of the Ready condition.
const (
	TopicSuspended        Topic = v1alpha1.ReasonSuspended
	TopicRolledBack       Topic = v1alpha1.ReasonRolledBack
	TopicAwaitingApproval Topic = v1alpha1.ReasonAwaitingApproval
	TopicDrift            Topic = "Drift"
	TopicWarnings         Topic = "Warnings"
	TopicLastChange       Topic = "LastChange"
	TopicLastMove         Topic = "LastMove"
)
