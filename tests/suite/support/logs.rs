//! Catching what the library logs.

use std::cell::RefCell;

thread_local! {
    static LINES: RefCell<String> = const { RefCell::new(String::new()) };
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        LINES.with_borrow_mut(|lines| *lines += &format!("{}\n", record.args()));
    }

    fn flush(&self) {}
}

/// The result of `work`, and the warnings that it logged on this thread.
pub fn logged<T>(work: impl FnOnce() -> T) -> (T, String) {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    LINES.take();
    (work(), LINES.take())
}
