//! The allocator. An instance serves one call, and most calls need so little memory that none has to be reused.
//!
//! The arena is part of the instance's initial memory. Growing that costs the host two system calls a call.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;

const BYTES: usize = 128 << 10;

/// Hands out its bytes in order and never takes them back. What does not fit comes from the standard allocator.
struct Arena {
    bytes: UnsafeCell<MaybeUninit<[u8; BYTES]>>,
    used: Cell<usize>,
}

#[global_allocator]
static ARENA: Arena = Arena { bytes: UnsafeCell::new(MaybeUninit::uninit()), used: Cell::new(0) };

// SAFETY: a plugin has one thread.
unsafe impl Sync for Arena {}

impl Arena {
    fn start(&self) -> *mut u8 {
        self.bytes.get().cast()
    }

    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.start().addr()) < BYTES
    }
}

// SAFETY: blocks from the arena are aligned, lie within it and never overlap. All others are `System`'s.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let free = self.start().addr() + self.used.get();
        let offset = self.used.get() + (free.wrapping_neg() & (layout.align() - 1));
        if offset > BYTES || layout.size() > BYTES - offset {
            return unsafe { System.alloc(layout) };
        }
        self.used.set(offset + layout.size());
        self.start().wrapping_add(offset)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !self.holds(block) {
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !self.holds(block) {
            return unsafe { System.realloc(block, layout, size) };
        }
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !moved.is_null() {
            unsafe { moved.copy_from_nonoverlapping(block, layout.size().min(size)) };
        }
        moved
    }
}
