//! The stowage command: a batch placement solver for Kubernetes.
