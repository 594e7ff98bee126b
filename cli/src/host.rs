//! A program that runs commands in its own process, as the Python package does.
//!
//! It takes the place of the terminal: of both streams, of Ctrl-C, and of an external heuristic's shell.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// Answers the request of `--external`, or says why it could not.
pub type Function = Box<dyn Fn(&str) -> Result<String, String> + Send + Sync>;

#[derive(Default)]
pub struct Host {
    /// Set it to end the command soon.
    pub interrupt: Arc<AtomicBool>,
    /// Runs in place of any command given to `--external`.
    pub heuristic: Option<Function>,
    heard: Mutex<Heard>,
}

/// What the command would have shown.
#[derive(Clone, Debug, Default)]
pub struct Heard {
    pub output: Vec<u8>,
    /// Each with its level, such as `warning`.
    pub messages: Vec<(String, String)>,
}

impl Host {
    pub fn new(heuristic: Option<Function>) -> Self {
        Self { heuristic, ..Self::default() }
    }

    pub fn hear<T>(&self, task: impl FnOnce(&mut Heard) -> T) -> T {
        task(&mut self.heard.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<Host>>> = const { RefCell::new(None) };
}

pub(crate) fn current() -> Option<Arc<Host>> {
    CURRENT.with_borrow(Clone::clone)
}

/// A pool whose threads answer to the host. Zero threads are one for each core.
pub(crate) fn pool(host: Option<Arc<Host>>, threads: usize) -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new().num_threads(threads).start_handler(move |_| CURRENT.set(host.clone())).build()
}

/// A value that is not freed if the process is about to end, since that takes longer than packing it.
pub(crate) struct Bulky<T: Default>(ManuallyDrop<T>);

impl<T: Default> Bulky<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T: Default> Deref for Bulky<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Default> DerefMut for Bulky<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Default> Drop for Bulky<T> {
    fn drop(&mut self) {
        if current().is_some() {
            *self.0 = T::default();
        }
    }
}
