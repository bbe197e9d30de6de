//! What a run leaves out, and how it says so.
//!
//! A run announces each subject that it cannot reach. If `WGQUANT_TEST_LEDGER` names a file, every
//! test also notes there which subjects it ran, and `.ci/run` fails if one ran nowhere.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Mutex;
use std::{env, thread};

/// Notes whether this test runs `subject`. If it does not, the run says once what that `needs`.
pub fn note(subject: &str, ran: bool, needs: &str) {
    static WRITTEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_new = |line: &String| WRITTEN.lock().unwrap().insert(line.clone());

    let notice = format!("NOT RUN in one or more tests: {subject}. That needs {needs}.\n");
    if !ran && is_new(&notice) {
        // The harness would hide what `eprintln!` writes.
        io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    if let Some(path) = env::var_os("WGQUANT_TEST_LEDGER") {
        let (thread, outcome) = (thread::current(), if ran { "ran" } else { "left" });
        let test = thread.name().expect("a test's threads have its name");
        let entry = format!("{outcome}\t{test}: {subject}\n");
        if is_new(&entry) {
            let mut ledger = File::options().create(true).append(true).open(path).unwrap();
            ledger.write_all(entry.as_bytes()).unwrap();
        }
    }
}

/// Whether `WGQUANT_TEST_SWEEPS` is set.
pub fn sweeps_are_whole() -> bool {
    env::var_os("WGQUANT_TEST_SWEEPS").is_some()
}

/// All of `items` where sweeps are whole, and otherwise the first of every `step`.
///
/// This is for loops in which each item compiles kernels of its own.
pub fn sweep<I: IntoIterator>(step: usize, items: I) -> std::iter::StepBy<I::IntoIter> {
    let whole = sweeps_are_whole();
    note("the sweep beyond its sample", whole, "WGQUANT_TEST_SWEEPS=1");
    items.into_iter().step_by(if whole { 1 } else { step })
}
