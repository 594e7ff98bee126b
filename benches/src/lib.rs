//! Benchmarks of stowage, alone and beside its peers.
