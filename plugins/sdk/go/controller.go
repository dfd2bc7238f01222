package trimtab

import "time"

// A Controller says what objects of a kind should have, and when they may go.
type Controller[T any] struct {
	// Reconcile returns everything that the object should have now.
	Reconcile func(*Context, *T) (Plan, error)
	// Finalize returns nil once an object that is being deleted may go. It is called only after a plan with
	// NeedsFinalizer.
	Finalize func(*Context, *T) (*Blocked, error)
}

// A Plan is everything that an object should have now.
type Plan struct {
	// Children are whole manifests: Objects, or values of a type that [KindOf] has declared. The namespace defaults to
	// the parent's. An earlier child that is neither here nor in Keep is pruned.
	Children []any
	// Keep names earlier children that stay as they are. One that has gone is not created again.
	Keep []Ref
	// Steps write to objects that are not children. They go in order, once the memo is stored.
	Steps  []Step
	Events []Event
	Gauges []Gauge
	// OwnFields is a JSON merge patch for the object itself. It needs the verb Patch.
	OwnFields Object
	// Status is a struct or an Object. The host adds observedGeneration and its own conditions.
	Status any
	// Holds are objects that must outlive this one's need for them.
	Holds []Ref
	// NeedsFinalizer has Finalize run before the object goes.
	NeedsFinalizer bool
	// DeletionDeadline is how long deletion may take before the host reports it.
	DeletionDeadline time.Duration
	// Waiting says why the object is not ready yet, apart from its children.
	Waiting Reason
	// Memo is a short note, stored before anything else is written. A plan without one clears it.
	Memo string
	// RecheckAfter asks again after this long, even if nothing changes.
	RecheckAfter time.Duration
}

// An Event is something for a person to notice. It is recorded on the object once, however many plans have it.
type Event struct {
	Reason    Reason
	IsWarning bool
}

// A Gauge is a number about the object, served as the metric trimtab_custom_NAME for as long as plans have it.
type Gauge struct {
	Name   string
	Labels map[string]string
	Value  float64
}

// Blocked says why an object may not go yet. Its fields are as in a [Plan].
type Blocked struct {
	Reason Reason
	// Remaining is how many things are left, and Breakdown what they are, for the log.
	Remaining uint32
	Breakdown string
	// Children are what the cleanup needs, such as a Job. They are removed with the other children.
	Children     []any
	Steps        []Step
	Events       []Event
	Status       any
	RecheckAfter time.Duration
}

// AnyController is a [Controller] for any type.
type AnyController interface {
	prepare()
	reconcile(cx *Context, object string) (Plan, error)
	finalize(cx *Context, object string) (*Blocked, error)
}

func (c Controller[T]) prepare() {
	if c.Reconcile == nil {
		panic("the Controller needs a Reconcile function")
	}
	warm[T]()
}

func (c Controller[T]) reconcile(cx *Context, object string) (Plan, error) {
	return about(cx, object, c.Reconcile)
}

func (c Controller[T]) finalize(cx *Context, object string) (*Blocked, error) {
	return about(cx, object, c.Finalize)
}
