package trimtab

import "time"

// A Rule is one concern about objects of some kinds. Whatever it leaves alone is decided as it would be without it.
// Each function is optional.
type Rule[T any] struct {
	// Adjust rules on an object that is wanted, and may edit it.
	Adjust func(*Context, *Change[T]) (Verdict, error)
	// Remove rules on an object that is about to be deleted, also where that is to recreate it.
	Remove func(cx *Context, live *T) (Verdict, error)
	// Health judges a live child. The zero Health leaves that to the next rule, and in the end to the policy.
	Health func(cx *Context, live *T) (Health, error)
}

// A Ruling is what a rule makes of an object. In admission, any but Pass denies the request.
type Ruling uint8

const (
	Pass         Ruling = iota // Go on to the next rule, with any edits.
	LeaveInPlace               // Do not delete an object that is being removed, and stop managing it.
	NotYet                     // Nothing yet.
	Deny                       // Nothing until a person acts.
)

// A Verdict is a Ruling and what goes with it. The zero Verdict passes.
type Verdict struct {
	Ruling Ruling
	// Reason is for plans and logs. NotYet and Deny need one.
	Reason Reason
	// RecheckAfter asks again about a child after this long, even if nothing changes.
	RecheckAfter time.Duration
}

// AnyRule is a [Rule] for any type.
type AnyRule interface {
	judging
	// review also returns the desired object, with the rule's edits.
	review(cx *Context, desired, live string) (Verdict, string, error)
}

// judging is what rules and policies have in common.
type judging interface {
	prepare()
	judge(cx *Context, live string) (Health, error)
	decidesRemoval() bool
}

func (Rule[T]) prepare()               { warm[T]() }
func (r Rule[T]) decidesRemoval() bool { return r.Remove != nil }

func (r Rule[T]) judge(cx *Context, live string) (Health, error) { return about(cx, live, r.Health) }

func (r Rule[T]) review(cx *Context, desired, live string) (Verdict, string, error) {
	if desired == "" {
		verdict, err := about(cx, live, r.Remove)
		return verdict, "", err
	}
	if r.Adjust == nil {
		return Verdict{}, "", nil
	}
	return edit(cx, desired, live, r.Adjust)
}

// about returns the zero answer if there is no function, or no object.
func about[T, Answer any](cx *Context, text string, ask func(*Context, *T) (Answer, error)) (none Answer, _ error) {
	if ask == nil || text == "" || text == "null" {
		return none, nil
	}
	object, err := parse[T](text)
	if err != nil {
		return none, err
	}
	return ask(cx, object)
}

func edit[T, Answer any](
	cx *Context, desired, live string, ask func(*Context, *Change[T]) (Answer, error),
) (answer Answer, edited string, _ error) {
	change, err := changeOf[T](desired, live)
	if err != nil {
		return answer, "", err
	}
	answer, err = ask(cx, &change.Change)
	return answer, change.edited(), err
}
