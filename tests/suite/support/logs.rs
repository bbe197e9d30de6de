//! Catching what the library logs.

use std::cell::{Cell, RefCell};

use log::LevelFilter;

thread_local! {
    static LEVEL: Cell<LevelFilter> = const { Cell::new(LevelFilter::Warn) };
    static LINES: RefCell<String> = const { RefCell::new(String::new()) };
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= LEVEL.get()
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            LINES.with_borrow_mut(|lines| *lines += &format!("{}\n", record.args()));
        }
    }

    fn flush(&self) {}
}

/// The result of `work`, and the warnings that it logged on this thread.
pub fn logged<T>(work: impl FnOnce() -> T) -> (T, String) {
    logged_at(LevelFilter::Warn, work)
}

/// [`logged`] down to `level`.
pub fn logged_at<T>(level: LevelFilter, work: impl FnOnce() -> T) -> (T, String) {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Trace);
    }
    LINES.take();
    let before = LEVEL.replace(level);
    let result = work();
    LEVEL.set(before);
    (result, LINES.take())
}
