package trimtab

// The types of wit/0.2.0 as the component model's canonical ABI lays them out in memory. Go aligns the fields of a
// struct in the same way. A variant is its tag and then room for its largest case.

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unsafe"
)

type list[T any] struct{ start, count uint32 }

type text = list[byte]

type option[T any] struct {
	isSome bool
	value  T
}

// A variant has room for a Largest.
type variant[Largest any] struct {
	tag     uint8
	payload Largest
}

type (
	witPair   struct{ name, value text }
	witReason struct{ code, message text }
	witRef    struct {
		apiVersion, kind text
		namespace        option[text]
		name             text
	}
	witPatch struct {
		target witRef
		merge  text
	}
	witStep    = variant[witPatch]
	witHealth  = variant[witReason]
	witFailure = variant[witReason]
)

// caseOf returns the variant's payload as one of its cases.
func caseOf[Case, Largest any](v *variant[Largest]) *Case { return (*Case)(unsafe.Pointer(&v.payload)) }

// lent keeps what the host has pointers to. An instance serves one call, so nothing is ever taken back.
var lent []unsafe.Pointer

func lend[T any](value *T) uint32 {
	lent = append(lent, unsafe.Pointer(value))
	return uint32(uintptr(unsafe.Pointer(value)))
}

func lowerList[T any](items []T) list[T] {
	if len(items) == 0 {
		return list[T]{}
	}
	return list[T]{lend(&items[0]), uint32(len(items))}
}

// lift needs no copy, since the host writes outside Go's heap.
func (l list[T]) lift() []T {
	if l.count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, l.start)), l.count)
}

func liftText(t text) string { return unsafe.String(unsafe.SliceData(t.lift()), t.count) }

// lowerText mends a string that is not UTF-8, on which the host would trap.
func lowerText(s string) text { return lowerList([]byte(strings.ToValidUTF8(s, "\uFFFD"))) }

// optional makes none of a zero value.
func optional[T comparable, U any](value T, lower func(T) U) option[U] {
	var zero T
	if value == zero {
		return option[U]{}
	}
	return option[U]{true, lower(value)}
}

func liftOptional(t option[text]) string {
	if !t.isSome {
		return ""
	}
	return liftText(t.value)
}

func lowerAll[T, U any](items []T, lower func(T) U) list[U] { return lowerList(each(items, lower)) }

func lowerPairs(pairs map[string]string) list[witPair] {
	return lowerAll(slices.Sorted(maps.Keys(pairs)), func(name string) witPair {
		return witPair{lowerText(name), lowerText(pairs[name])}
	})
}

// lowerMillis rounds up, so that a recheck does not come just before its time.
func lowerMillis(d time.Duration) uint64 { return uint64(max(d-1, 0).Milliseconds()) + 1 }

func lowerReason(r Reason) witReason { return witReason{lowerText(r.Code), lowerText(r.Message)} }

func lowerRef(r Ref) witRef {
	return witRef{lowerText(r.APIVersion), lowerText(r.Kind), optional(r.Namespace, lowerText), lowerText(r.Name)}
}

func liftRef(r witRef) Ref {
	return Ref{liftText(r.apiVersion), liftText(r.kind), liftOptional(r.namespace), liftText(r.name)}
}

func lowerHealth(h Health) option[witHealth] {
	return option[witHealth]{h.State != 0, witHealth{uint8(h.State - Ready), lowerReason(h.Reason)}}
}

func liftHealth(h witHealth) Health {
	if h.tag == 0 {
		return Health{State: Ready}
	}
	return Health{Ready + State(h.tag), Reason{liftText(h.payload.code), liftText(h.payload.message)}}
}

func lowerStep(s Step) witStep {
	tag := slices.Index([]Verb{Patch, Evict, Delete}, s.Verb)
	if tag < 0 {
		panic("a Step's Verb must be Patch, Evict or Delete")
	}
	return witStep{uint8(tag), witPatch{lowerRef(s.Target), lowerText(toText(s.Merge))}}
}

// lowerResult returns the address of a result whose error is a failure. The value is lowered only if there is no error.
func lowerResult[T any](err error, lower func() T) uint32 {
	// The padding leaves room for a failure after a smaller value.
	result := new(struct {
		variant[T]
		_ witFailure
	})
	if err == nil {
		result.payload = lower()
		return lend(result)
	}
	failure := failureOf(err)
	result.tag = 1
	*caseOf[witFailure](&result.variant) = witFailure{uint8(number(failure.Permanent)), lowerReason(failure.Reason)}
	return lend(result)
}

func number(flag bool) uint32 {
	if flag {
		return 1
	}
	return 0
}
