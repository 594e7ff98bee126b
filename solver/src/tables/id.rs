//! Typed positions, so that a class cannot be mistaken for a mask.

/// Declares an id that indexes slices and vectors.
macro_rules! id {
    ($(#[$doc:meta])* $id:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $id(pub(crate) u32);

        $crate::tables::id::id!(@index $id, [T]);
        $crate::tables::id::id!(@index $id, Vec<T>);
    };
    (@index $id:ident, $table:ty) => {
        impl<T> std::ops::Index<$id> for $table {
            type Output = T;

            #[inline]
            fn index(&self, id: $id) -> &T {
                &self[id.0 as usize]
            }
        }

        impl<T> std::ops::IndexMut<$id> for $table {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut T {
                &mut self[id.0 as usize]
            }
        }
    };
}
pub(crate) use id;

/// In place of a node, bin or other position that is stored as a plain number.
pub(crate) const NONE: u32 = u32::MAX;
