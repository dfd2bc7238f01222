package trimtab

// The contract's imports. The ABI passes arguments as flat numbers, up to 16 of them, and the address for a larger answer.

import (
	"time"
)

//go:wasmimport trimtab:plugin/context@0.2.0 config
func witConfig(answer uint32)

//go:wasmimport trimtab:plugin/context@0.2.0 memo
func witMemo(answer uint32)

//go:wasmimport trimtab:plugin/context@0.2.0 get
func witGet(a, b, c, d, e, f, g, h, i, answer uint32)

//go:wasmimport trimtab:plugin/context@0.2.0 list
func witList(query, answer uint32)

//go:wasmimport trimtab:plugin/context@0.2.0 children
func witChildren(answer uint32)

//go:wasmimport trimtab:plugin/context@0.2.0 holding
func witHolding(a, b, c, d, e, f, g, h, i uint32) bool

//go:wasmimport trimtab:plugin/context@0.2.0 parent
func witParent(answer uint32)

//go:wasmimport trimtab:plugin/context@0.2.0 managed-fields
func witManagedFields(answer uint32)

//go:wasmimport trimtab:plugin/context@0.2.0 parse-manifests
func witParseManifests(start, count, answer uint32)

//go:wasmimport trimtab:plugin/context@0.2.0 now
func witNow() int64

//go:wasmimport trimtab:plugin/context@0.2.0 log
func witLog(level, message, messageLength, fields, fieldsLength uint32)

//go:wasmimport trimtab:plugin/http@0.2.0 send
func witSend(request, answer uint32)

//go:wasmimport trimtab:plugin/namespace@0.2.0 is-terminating
func witIsTerminating() bool

//go:wasmimport trimtab:plugin/admission@0.2.0 asked-by
func witAskedBy(answer uint32)

type (
	witQuery struct {
		apiVersion, kind  text
		namespace, labels option[text]
		field             option[witPair]
		extra             option[text]
	}
	witChild struct {
		target witRef
		live   option[text]
		health witHealth
	}
	witRequest struct {
		method, url     text
		headers         list[witPair]
		body            list[byte]
		peer, tlsSecret option[witRef]
		extra           option[text]
	}
	witResponse struct {
		status  uint16
		headers list[witPair]
		body    list[byte]
	}
	witRequester struct {
		username text
		groups   list[text]
		isFinal  bool
		extra    option[text]
	}
	// witRefusal is a read's error or a request's.
	witRefusal = variant[text]
)

type realHost struct{}

func ask[T any](send func(answer uint32)) *T {
	answer := new(T)
	send(lend(answer))
	return answer
}

// read takes a kind that is not installed for one that has no objects.
func read[T any](send func(answer uint32)) (none T, _ error) {
	result := ask[variant[witRefusal]](send)
	switch {
	case result.tag == 0:
		return *caseOf[T](result), nil
	case result.payload.tag == 1:
		return none, Permanent("ReadDenied", "%s", liftText(result.payload.payload))
	case result.payload.tag == 2:
		return none, Transient("ReadFailed", "%s", liftText(result.payload.payload))
	}
	return none, nil
}

func (r witRef) flat() (a, b, c, d, e, f, g, h, i uint32) {
	namespace := r.namespace.value
	return r.apiVersion.start, r.apiVersion.count, r.kind.start, r.kind.count,
		number(r.namespace.isSome), namespace.start, namespace.count, r.name.start, r.name.count
}

func (realHost) config() string               { return liftText(*ask[text](witConfig)) }
func (realHost) memo() string                 { return liftOptional(*ask[option[text]](witMemo)) }
func (realHost) parent() string               { return liftText(*ask[text](witParent)) }
func (realHost) managedFields() string        { return liftText(*ask[text](witManagedFields)) }
func (realHost) now() time.Time               { return time.UnixMilli(witNow()) }
func (realHost) holding(target Ref) bool      { return witHolding(lowerRef(target).flat()) }
func (realHost) isNamespaceTerminating() bool { return witIsTerminating() }

func (realHost) get(target Ref) (string, error) {
	a, b, c, d, e, f, g, h, i := lowerRef(target).flat()
	found, err := read[option[text]](func(answer uint32) { witGet(a, b, c, d, e, f, g, h, i, answer) })
	return liftOptional(found), err
}

func (realHost) list(of Ref, query Query) ([]string, error) {
	lowered := witQuery{
		apiVersion: lowerText(of.APIVersion),
		kind:       lowerText(of.Kind),
		namespace:  optional(query.Namespace, lowerText),
		labels:     optional(query.Labels, lowerText),
		field:      option[witPair]{query.Field != "", witPair{lowerText(query.Field), lowerText(query.Value)}},
	}
	found, err := read[list[text]](func(answer uint32) { witList(lend(&lowered), answer) })
	return each(found.lift(), liftText), err
}

func (realHost) children() ([]rawChild, error) {
	found, err := read[list[witChild]](witChildren)
	return each(found.lift(), func(child witChild) rawChild {
		return rawChild{liftRef(child.target), liftOptional(child.live), liftHealth(child.health)}
	}), err
}

func (realHost) requester() *Requester {
	answer := ask[option[witRequester]](witAskedBy)
	if !answer.isSome {
		return nil
	}
	return &Requester{liftText(answer.value.username), each(answer.value.groups.lift(), liftText), answer.value.isFinal}
}

func (realHost) parseManifests(source []byte) ([]string, error) {
	lowered := lowerList(source)
	result := ask[variant[list[text]]](func(answer uint32) { witParseManifests(lowered.start, lowered.count, answer) })
	if result.tag != 0 {
		return nil, Permanent("InvalidManifests", "%s", liftText(*caseOf[text](result)))
	}
	return each(result.payload.lift(), liftText), nil
}

func (realHost) log(level Level, message, fields string) {
	m, f := lowerText(message), lowerText(fields)
	witLog(uint32(min(level, LevelError)), m.start, m.count, f.start, f.count)
}

func (realHost) send(request Request) (*Response, error) {
	lowered := witRequest{
		method:    lowerText(request.Method),
		url:       lowerText(request.URL),
		headers:   lowerPairs(request.Header),
		body:      lowerList(request.Body),
		peer:      optional(request.Peer, lowerRef),
		tlsSecret: optional(request.TLSSecret, func(name string) witRef { return lowerRef(Ref{"v1", "Secret", "", name}) }),
	}
	result := ask[variant[witResponse]](func(answer uint32) { witSend(lend(&lowered), answer) })
	if refusal := caseOf[witRefusal](result); result.tag != 0 && refusal.tag == 0 {
		return nil, Permanent("HttpDenied", "%s", liftText(refusal.payload))
	} else if result.tag != 0 {
		return nil, Transient("HttpFailed", "%s", liftText(refusal.payload))
	}
	response := &Response{int(result.payload.status), map[string][]string{}, result.payload.body.lift()}
	for _, header := range result.payload.headers.lift() {
		name := liftText(header.name)
		response.Header[name] = append(response.Header[name], liftText(header.value))
	}
	return response, nil
}
