//! What a profile remembers while it is in use, however many plans ask.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// It is no part of a profile's value: a clone starts empty, and any two are equal.
#[derive(Debug, Default)]
pub(super) struct Memo<T>(Mutex<T>);

impl<T> Memo<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Default> Clone for Memo<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<T> PartialEq for Memo<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Memo<T> {}
