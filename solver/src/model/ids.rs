//! Typed positions in a [`Cluster`]'s tables.

use std::ops::Index;

use super::{Cluster, Node, Pod, Shape, Template};

macro_rules! id {
    ($id:ident, $item:ident, $table:ident) => {
        #[doc = concat!("A position in [`Cluster::", stringify!($table), "`].")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(u32);

        impl $id {
            /// A position too large to store gives an id that no cluster holds.
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(u32::try_from(index).unwrap_or(u32::MAX))
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Cluster {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id.index()]
            }
        }
    };
}

id!(NodeId, Node, nodes);
id!(PodId, Pod, pods);
id!(ShapeId, Shape, shapes);
id!(TemplateId, Template, templates);
