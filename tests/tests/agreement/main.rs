//! Agreement with kube-scheduler: by its recorded answers, and by running it.

mod feasible;
mod recordings;
mod scheduler;
