//! Logging each of a profile's warnings once, however many plans run into it.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// The warnings that were logged. They are no part of a profile's value: a clone starts with none,
/// and any two sets are equal.
#[derive(Debug, Default)]
pub(super) struct Warnings(Mutex<BTreeSet<String>>);

impl Warnings {
    pub fn log(&self, message: String) {
        let first = self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(message.clone());
        if first {
            log::warn!("{message}");
        }
    }
}

impl Clone for Warnings {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Warnings {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Warnings {}
