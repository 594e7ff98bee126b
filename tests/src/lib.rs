//! End-to-end tests of stowage.
