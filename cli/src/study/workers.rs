//! Does the runs that a journal lacks, several at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use super::{Journal, Record};
use crate::progress::Progress;
use crate::text::{count, number};
use crate::{console, host};

/// `measure` takes a position among the fingerprints. The rows come in that order, however they finish.
pub(crate) fn run_all<R: Record>(
    fingerprints: &[&str],
    journal: &Journal<R>,
    jobs: Option<u16>,
    measure: impl Fn(usize) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut rows: Vec<Option<R>> = fingerprints.iter().map(|run| journal.get(run).cloned()).collect();
    let to_do: Vec<usize> = (0..rows.len()).filter(|&at| rows[at].is_none()).collect();
    if to_do.len() < rows.len() {
        console::note(&format!(
            "resuming: {} of {} done",
            number(rows.len() - to_do.len()),
            count(rows.len(), "run")
        ));
    }
    let (next, threads, host) =
        (Arc::new(AtomicUsize::new(0)), rayon::current_num_threads(), host::current());
    let jobs = jobs.map_or(threads, usize::from).min(to_do.len());
    let (started, total) = (next.clone(), to_do.len());
    let _progress =
        Progress::show(move || format!("run {} of {total}", started.load(Ordering::Relaxed).min(total)));
    // A pool of its own keeps a run from taking on another's work while its clock runs.
    let work = || {
        let pool = host::pool(host.clone(), (threads / jobs).max(1))?;
        let mine = std::iter::from_fn(|| to_do.get(next.fetch_add(1, Ordering::Relaxed)));
        let finish = |&at: &usize| {
            let row = pool.install(|| measure(at))?;
            journal.record(&row).map(|()| (at, row))
        };
        mine.map(finish).collect::<Result<Vec<_>>>().inspect_err(|_| next.store(total, Ordering::Relaxed))
    };
    let finished: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    for finished in finished {
        finished?.into_iter().for_each(|(at, row)| rows[at] = Some(row));
    }
    Ok(rows.into_iter().flatten().collect())
}
