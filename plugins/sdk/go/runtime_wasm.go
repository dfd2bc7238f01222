package trimtab

// What ties Go's runtime to the host: its allocator, its start in each call, and its panics.

import (
	"crypto/rand"
	"fmt"
	"path"
	"runtime"
	"runtime/debug"
	"strings"
	"unsafe"
)

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

//go:linkname getm runtime.getm
func getm() uintptr

//go:linkname mrandinit runtime.mrandinit
func mrandinit(m uintptr)

// globalRand is the start of the runtime's generator, which seeds all others.
//
//go:linkname globalRand runtime.globalRand
var globalRand struct {
	_      uintptr
	_      [32]byte
	output [256]byte
}

func init() {
	// Most calls then end before a first collection.
	debug.SetGCPercent(300)
}

var spare struct{ start, end uint32 }

// realloc gives the host memory from outside Go's heap. The collector would ask the host for the time, which no one may
// do while the host is writing.
//
//go:wasmexport cabi_realloc
//go:nosplit
func realloc(old, oldSize, align, size uint32) uint32 {
	const page = 1 << 16
	start := (spare.start + align - 1) &^ (align - 1)
	if start == 0 || start > spare.end || size > spare.end-start {
		room := (size + 3*page) &^ (page - 1)
		start = uint32(uintptr(sbrk(uintptr(room))))
		spare.end = start + room
	}
	spare.start = start + size
	if kept := min(oldSize, size); kept > 0 {
		copy(text{start, kept}.lift(), text{old, kept}.lift())
	}
	return start
}

// call starts from the snapshot, whose random seeds every call would otherwise share. A trap carries no text, so a
// panic's message and place go to the host first.
func call(serve func(*Context) uint32) uint32 {
	defer func() {
		if cause := recover(); cause != nil {
			realHost{}.log(LevelError, fmt.Sprintf("panic%s: %v", placeOfPanic(), cause), `{"panic":true}`)
			// The runtime would go on to print every goroutine.
			exit(2)
		}
	}()
	rand.Read(globalRand.output[:])
	mrandinit(getm())
	if registered == nil {
		panic("nothing calls trimtab.Register; call it from init, since main does not run")
	}
	return serve(&Context{realHost{}})
}

//go:wasmimport wasi_snapshot_preview1 proc_exit
func exit(code uint32)

// placeOfPanic returns the innermost place outside the standard library and the SDK.
func placeOfPanic() string {
	counters := make([]uintptr, 64)
	frames := runtime.CallersFrames(counters[:runtime.Callers(0, counters)])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		root, _, isNested := strings.Cut(frame.Function, "/")
		if strings.HasPrefix(root, "main.") || (isNested && strings.Contains(root, ".") && root != "trimtab.dev") {
			return fmt.Sprintf(" at %s:%d", path.Base(frame.File), frame.Line)
		}
	}
	return ""
}
