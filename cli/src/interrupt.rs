//! Ctrl-C ends a search with the best plan so far; a second one ends the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::SIGINT;
use signal_hook::{SigId, flag, low_level};

/// `timeout` and some shells deliver one interrupt twice, so the second counts only after a pause.
const PAUSE: Duration = Duration::from_millis(250);
const INTERRUPTED_STATUS: i32 = 130;

/// Catches Ctrl-C while it lives. Afterwards Ctrl-C does nothing, unless something else listens for it.
pub(crate) struct Interrupt {
    asked: Arc<AtomicBool>,
    handlers: Vec<SigId>,
}

impl Interrupt {
    pub(crate) fn catch() -> io::Result<Self> {
        if let Some(host) = crate::host::current() {
            return Ok(Self { asked: host.interrupt.clone(), handlers: Vec::new() });
        }
        let (asked, impatient) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
        let handlers = vec![
            flag::register_conditional_shutdown(SIGINT, INTERRUPTED_STATUS, impatient.clone())?,
            flag::register(SIGINT, asked.clone())?,
        ];
        let watched = Arc::downgrade(&asked);
        std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
            while let Some(seen) = watched.upgrade().map(|asked| asked.load(Ordering::Relaxed)) {
                std::thread::sleep(PAUSE);
                impatient.store(seen, Ordering::Relaxed);
            }
        })?;
        Ok(Self { asked, handlers })
    }

    /// For [`Options::interrupt`](stowage_solver::Options::interrupt).
    pub(crate) fn flag(&self) -> Arc<AtomicBool> {
        self.asked.clone()
    }

    pub(crate) fn happened(&self) -> bool {
        self.asked.load(Ordering::Relaxed)
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        for handler in self.handlers.drain(..) {
            low_level::unregister(handler);
        }
    }
}
