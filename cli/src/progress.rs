//! A status line for long steps, when standard error is a terminal.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Steps shorter than this show nothing.
const TICK: Duration = Duration::from_millis(400);

/// Shows a line while it lives, and erases it when dropped.
pub(crate) struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    /// `status` is asked for the line's text at every tick.
    pub(crate) fn show(status: impl Fn() -> String + Send + 'static) -> Self {
        if !std::io::stderr().is_terminal() || crate::host::current().is_some() {
            return Self(None);
        }
        let (stop, stopped) = mpsc::channel();
        let painter = std::thread::Builder::new().spawn(move || {
            let (started, mut width) = (Instant::now(), 0);
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let line = format!("[{:.1}s] {}", started.elapsed().as_secs_f64(), status());
                width = line.len().max(width);
                let _ = write!(std::io::stderr(), "\r{line:width$}");
            }
            if width > 0 {
                let _ = write!(std::io::stderr(), "\r{:width$}\r", "");
            }
        });
        Self(painter.ok().map(|painter| (stop, painter)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, painter)) = self.0.take() {
            drop(stop);
            let _ = painter.join();
        }
    }
}
