//! Locking that never panics.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No holder leaves its data half changed, so a panic elsewhere is no reason to refuse the lock.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
