//! Indexes an object by comparing it with the one before it.
//!
//! A dump lists a workload's pods together, and they differ only in a few values: a name, a uid,
//! a time. Comparing bytes is many times faster than parsing them, and it also shows which parts
//! of the pod need no second look.

use fearless_simd::{Level, dispatch, prelude::*};

use super::tape::{Indexer, LANES, Token};

#[derive(Default)]
pub(super) struct Comparer {
    /// The tokens whose values differ, after a comparison that succeeded.
    pub(super) changed: Vec<u32>,
    /// How far the text has moved at the start of each token, and at the end. Wraps.
    shifts: Vec<u32>,
}

impl Comparer {
    /// Moves `tokens`, which index an earlier value of `text`, onto the value at `start`, and
    /// returns where that ends. Leaves them alone if the two differ in anything but single values.
    pub(super) fn follow(&mut self, text: &[u8], start: usize, tokens: &mut [Token]) -> Option<usize> {
        let end = dispatch!(Level::new(), simd => self.compare(Indexer { simd, text }, start, tokens))?;
        for (token, shift) in tokens.iter_mut().zip(&self.shifts) {
            token.start = token.start.wrapping_add(*shift);
            token.end = token.end.wrapping_add(self.shifts[token.next as usize]);
        }
        Some(end)
    }

    #[inline(always)]
    fn compare<S: Simd>(&mut self, indexer: Indexer<S>, mut new: usize, tokens: &[Token]) -> Option<usize> {
        let text = indexer.text;
        let root = tokens.first().filter(|root| text[root.start as usize] == b'{')?;
        let (mut old, old_end) = (root.start as usize, root.end as usize);
        self.changed.clear();
        self.shifts.clear();
        loop {
            let shift = new.wrapping_sub(old) as u32;
            let same = common_length(indexer, old, new, old_end - old);
            (old, new) = (old + same, new + same);
            if old == old_end {
                self.shifts.resize(tokens.len() + 1, shift);
                return Some(new);
            }
            let passed = self.shifts.len();
            let reached = tokens[passed..].iter().take_while(|token| token.start as usize <= old).count();
            let at = passed + reached.checked_sub(1)?;
            self.shifts.resize(at + 1, shift);
            self.changed.push(at as u32);
            let (start, end) = (tokens[at].start as usize, tokens[at].end as usize);
            let new_start = new - (old - start);
            new = match text[start] {
                b'"' if start < old && old < end && indexer.skip_space(end).ok()?.1 != b':' => {
                    indexer.string_end(new_start).ok()?
                }
                b'"' | b'{' | b'[' => return None,
                _ if old <= end => indexer.literal_end(new_start).ok()?,
                _ => return None,
            };
            old = end;
        }
    }
}

/// How many bytes, up to `most`, are the same from two places.
#[inline(always)]
fn common_length<S: Simd>(indexer: Indexer<S>, old: usize, new: usize, most: usize) -> usize {
    let (old, new) = (&indexer.text[old..old + most], &indexer.text[new..]);
    let mut length = 0;
    for (a, b) in old.chunks_exact(LANES).zip(new.chunks_exact(LANES)) {
        let equal = indexer.load(a).simd_eq(indexer.load(b)).to_bitmask() as u32;
        if equal != u32::MAX {
            return length + equal.trailing_ones() as usize;
        }
        length += LANES;
    }
    length + old[length..].iter().zip(&new[length..]).take_while(|(a, b)| a == b).count()
}
