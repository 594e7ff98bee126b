//! Reads a live Kubernetes cluster and carries out stowage plans.
