//! Packing benchmark formats and seeded generators for stowage.
