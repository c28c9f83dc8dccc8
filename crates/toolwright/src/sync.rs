//! Locking that outlives a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Takes the lock even if it is poisoned. A panic is caught and fails one call, and must not fail every later one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
