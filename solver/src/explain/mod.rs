//! Why a pod fits where it does, and nowhere else.

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Explanation {}
