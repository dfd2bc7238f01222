package trimtab

import "time"

// A Policy says how children of a kind get from their live state to their desired one.
type Policy[T any] struct {
	// Decide decides about a child that its parent wants, and may edit it.
	Decide func(*Context, *Change[T]) (Decision, error)
	// Remove decides about an unwanted child. Without it, the standard policy for the kind does.
	Remove func(cx *Context, live *T) (Decision, error)
	// Health judges the live child. Without it, the standard policy for the kind does.
	Health func(cx *Context, live *T) (Health, error)
}

// An Action is what the host should do about a child.
type Action uint8

// In the contract's order.
const (
	Keep     Action = iota + 1 // Nothing.
	Apply                      // Create or update the desired object, with any edits.
	Prepare                    // Carry out the Steps, and ask again.
	Recreate                   // Delete the live object, once the API server accepts the desired one in a dry run.
	Remove                     // Delete a child that is no longer desired.
	Release                    // Leave a child that is no longer desired in place, and stop managing it.
	Wait                       // Nothing yet.
	Refuse                     // Nothing until a person acts.
)

// Propagation says what happens to the dependents of a deleted object.
type Propagation uint8

const (
	Background Propagation = iota // They are deleted after it.
	Foreground                    // They are deleted before it.
	Orphan                        // They stay.
)

// A Decision is an Action and what goes with it.
type Decision struct {
	Action Action
	// Reason is for plans and logs. Wait and Refuse need one.
	Reason Reason
	// Steps are for Prepare.
	Steps []Step
	// Propagation is for Recreate and Remove.
	Propagation Propagation
	// Health is for where it depends on more than the live object.
	Health Health
	// Memo is a short note, stored before the action. A decision without one clears it.
	Memo string
	// RecheckAfter asks again after this long, even if nothing changes.
	RecheckAfter time.Duration
}

// AnyPolicy is a [Policy] for any type.
type AnyPolicy interface {
	judging
	// decide also returns the desired object, with the policy's edits.
	decide(cx *Context, desired, live string) (Decision, string, error)
}

func (p Policy[T]) prepare() {
	if p.Decide == nil {
		panic("the Policy needs a Decide function")
	}
	warm[T]()
}

func (p Policy[T]) decidesRemoval() bool { return p.Remove != nil }

func (p Policy[T]) judge(cx *Context, live string) (Health, error) { return about(cx, live, p.Health) }

func (p Policy[T]) decide(cx *Context, desired, live string) (decision Decision, edited string, err error) {
	switch {
	case desired != "":
		decision, edited, err = edit(cx, desired, live, p.Decide)
	case objectOf(live).Text("/metadata/annotations/trimtab.dev~1on-remove") == "keep":
		decision.Action = Release
	case p.Remove == nil:
		decision.Action = Remove
	default:
		decision, err = about(cx, live, p.Remove)
	}
	if err != nil || decision.Health.State != 0 {
		return decision, edited, err
	}
	decision.Health.State = Ready
	if live != "" {
		decision.Health, err = p.judge(cx, live)
	}
	return decision, edited, err
}
