//! What the order of two callbacks says about the order of their work.
//!
//! A poll collects the callbacks that are due, and then calls them in the order of submission. Of two
//! threads that poll at once, either may be first to call what it has collected.

use std::cell::Cell;
use std::thread::{self, ThreadId};

use web_time::Instant;

thread_local! {
    /// When this thread last began one of the library's polls. It held no callbacks then.
    static POLL_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// To be called before each poll.
pub(super) fn note_poll() {
    POLL_BEGAN.set(Some(Instant::now()));
}

/// Where and when a callback was called.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrival {
    thread: ThreadId,
    pub when: Instant,
}

impl Arrival {
    pub fn now() -> Self {
        Self { thread: thread::current().id(), when: Instant::now() }
    }

    /// Whether its work is sure to have been submitted before that of the callback now being called.
    pub fn precedes_this_callback(&self) -> bool {
        self.thread == thread::current().id() || POLL_BEGAN.get() > Some(self.when)
    }
}
