//! Runs stowage's commands for Python, with the GIL released.

use std::ffi::OsString;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use stowage_cli::{Function, Host};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Only Python's main thread hears Ctrl-C, and only when it asks.
const SIGNALS: Duration = Duration::from_millis(50);
const WINDING_DOWN: Duration = Duration::from_secs(1);

/// The exit status, the summary, and each message with its level.
type Reply = (u8, String, Vec<(String, String)>);

#[pyfunction]
fn call(py: Python<'_>, words: Vec<OsString>, heuristic: Option<Py<PyAny>>) -> PyResult<Reply> {
    let function = |heuristic: Py<PyAny>| -> Function {
        Box::new(move |request| {
            Python::attach(|py| heuristic.call1(py, (request,))?.extract(py))
                .map_err(|error: PyErr| error.to_string())
        })
    };
    let host = Arc::new(Host::new(heuristic.map(function)));
    let (shared, (sender, done)) = (host.clone(), mpsc::channel());
    std::thread::Builder::new().spawn(move || sender.send(stowage_cli::call(words, &shared)))?;
    let status = py.detach(|| {
        let done = done;
        loop {
            match done.recv_timeout(SIGNALS) {
                Ok(status) => return Ok(status?),
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    return Err(PyRuntimeError::new_err("stowage panicked"));
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
            if let Err(signal) = Python::attach(|py| py.check_signals()) {
                host.interrupt.store(true, Ordering::Relaxed);
                let _ = done.recv_timeout(WINDING_DOWN);
                return Err(signal);
            }
        }
    })?;
    let heard = host.hear(std::mem::take);
    Ok((status, String::from_utf8_lossy(&heard.output).into_owned(), heard.messages))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(call, module)?)
}
