package trimtab

import (
	"encoding/json"
	"time"
)

// A Context is what a plugin may ask of the host. Objects are read through a [Kind]. Reads come from the host's cache,
// and a change to what was read causes a new call.
//
// The packages time, crypto/rand and math/rand work as usual, and what a plugin prints goes to the host's log.
type Context struct{ host host }

// host is the real one or a Fake. Objects pass as JSON, and an absent one as "".
type host interface {
	config() string
	memo() string
	get(Ref) (string, error)
	list(Ref, Query) ([]string, error)
	children() ([]rawChild, error)
	holding(Ref) bool
	isNamespaceTerminating() bool
	parent() string
	requester() *Requester
	managedFields() string
	parseManifests([]byte) ([]string, error)
	now() time.Time
	log(level Level, message, fields string)
	send(Request) (*Response, error)
}

type rawChild struct {
	target Ref
	live   string
	health Health
}

// Config decodes the plugin's config, which has passed its schema.
func (cx *Context) Config(into any) error { return json.Unmarshal([]byte(cx.host.config()), into) }

// Memo returns the note that was last left on this object, or "".
func (cx *Context) Memo() string { return cx.host.memo() }

// Now returns the time in UTC. It is the same throughout one call, and a test can set it.
func (cx *Context) Now() time.Time { return cx.host.now().UTC() }

// A Child is one in the parent's inventory.
type Child struct {
	Target Ref
	// Live is nil while it does not exist.
	Live   Object
	Health Health
}

// Children returns the children that a controller's object has now.
func (cx *Context) Children() ([]Child, error) {
	raw, err := cx.host.children()
	children := make([]Child, len(raw))
	for i, child := range raw {
		children[i] = Child{child.target, objectOf(child.live), child.health}
	}
	return children, err
}

// Holding reports whether a controller's finalizer is stored on its own object or a held one.
func (cx *Context) Holding(target Ref) bool { return cx.host.holding(target) }

// IsNamespaceTerminating reports whether the namespace of a controller's object is being deleted. Nothing can be
// created there then.
func (cx *Context) IsNamespaceTerminating() bool { return cx.host.isNamespaceTerminating() }

// Parent returns the parent's apiVersion, kind and metadata. It is nil in admission.
func (cx *Context) Parent() Object { return objectOf(cx.host.parent()) }

// A Requester is who is writing to the API server.
type Requester struct {
	Username string
	Groups   []string
	// IsFinal says that an amendment no longer counts. A refusal still does.
	IsFinal bool
}

// Requester returns nil unless a rule is called about a request to the API server.
func (cx *Context) Requester() *Requester { return cx.host.requester() }

// ManagedFields returns those of the live child, or of a controller's own object.
func (cx *Context) ManagedFields() (entries []Object) {
	json.Unmarshal([]byte(cx.host.managedFields()), &entries)
	return entries
}

// ParseManifests returns the objects in YAML or JSON text, gzipped or not. A Fake reads JSON only.
func (cx *Context) ParseManifests(text []byte) ([]Object, error) {
	texts, err := cx.host.parseManifests(text)
	return each(texts, objectOf), err
}

// A Level says how much a log line matters.
type Level uint8

const (
	LevelDebug Level = iota
	LevelInfo
	LevelWarn
	LevelError
)

// Log writes a line to the host's log. The fields may be nil.
func (cx *Context) Log(level Level, message string, fields Object) {
	if fields == nil {
		fields = Object{}
	}
	cx.host.log(level, message, toText(fields))
}

// A Request is what a controller sends. A call may be repeated, so every request must be safe to send twice.
type Request struct {
	Method, URL string
	Header      map[string]string
	Body        []byte
	// Peer is a Pod or a Service to send it to, which needs the verbs Read and Connect. The URL's host is then only the
	// name that the server's certificate must have.
	Peer Ref
	// TLSSecret names a Secret whose ca.crt is the only authority, and whose tls.crt and tls.key are the client's
	// certificate.
	TLSSecret string
}

// A Response is what came back, whatever its status. Its header names are in lower case.
type Response struct {
	Status int
	Header map[string][]string
	Body   []byte
}

// Send sends a request to a peer or a granted origin. An origin gets only GET and HEAD until the finalizer is stored.
func (cx *Context) Send(request Request) (*Response, error) { return cx.host.send(request) }

func objectOf(text string) (object Object) {
	decodeExactly(text, (*map[string]any)(&object))
	return object
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
