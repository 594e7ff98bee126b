//! How many bins to offer where an instance does not say.

use super::Instance;

impl Instance {
    /// Enough for any heuristic that opens a bin only when the item fits in no open one.
    ///
    /// Count each item as its largest share of any dimension. Such a heuristic leaves more than a
    /// whole bin in any two bins, and more than a bin less the largest item in all but the last.
    pub(super) fn bins_to_offer(&self, capacity: &[u64]) -> usize {
        let (mut total, mut largest) = (0.0, 0.0_f64);
        for items in &self.items {
            let shares =
                items.size.iter().zip(capacity).map(|(&size, &room)| size as f64 / room.max(1) as f64);
            let share = shares.fold(0.0, f64::max).min(1.0);
            total += share * items.count as f64;
            largest = largest.max(share);
        }
        let by_size = (total / (1.0 - largest.min(0.5))).ceil() as usize + 1;
        if self.has_limits() { by_size.max(2 * self.first_fit_bins(capacity)) } else { by_size }
    }

    /// Rules can force more bins than sizes do. Only the latest bins stay open, to keep this linear.
    fn first_fit_bins(&self, capacity: &[u64]) -> usize {
        const OPEN: usize = 1024;
        let mut limited_by = vec![Vec::new(); self.items.len()];
        for (at, items) in self.items.iter().enumerate() {
            items.limits.iter().for_each(|&(other, most)| limited_by[other].push((at, most)));
        }
        let mut free: Vec<Vec<u64>> = Vec::new();
        let mut homes: Vec<Vec<(usize, usize)>> = vec![Vec::new(); self.items.len()];
        for (at, items) in self.items.iter().enumerate() {
            let first_open = free.len().saturating_sub(OPEN);
            let alone = items.limits.iter().filter(|limit| limit.0 == at).map(|limit| limit.1 as usize).min();
            let alone = alone.unwrap_or(usize::MAX);
            let mut allowed = [alone; OPEN];
            let open_homes = |of: usize| homes[of].iter().rev().take_while(|home| home.0 >= first_open);
            for &(other, most) in &items.limits {
                let crowded = open_homes(other).filter(|home| home.1 > most as usize);
                crowded.for_each(|home| allowed[home.0 - first_open] = 0);
            }
            for &(other, most) in &limited_by[at] {
                for &(bin, _) in open_homes(other) {
                    allowed[bin - first_open] = allowed[bin - first_open].min(most as usize);
                }
            }
            let mut left = if alone == 0 || copies(&items.size, capacity) == 0 { 0 } else { items.count };
            let mut bin = first_open;
            while left > 0 {
                if bin == free.len() {
                    free.push(capacity.to_vec());
                }
                let allowed = allowed.get(bin - first_open).copied().unwrap_or(alone);
                let taken = copies(&items.size, &free[bin]).min(allowed).min(left);
                if taken > 0 {
                    free[bin]
                        .iter_mut()
                        .zip(&items.size)
                        .for_each(|(room, size)| *room -= size * taken as u64);
                    homes[at].push((bin, taken));
                    left -= taken;
                }
                bin += 1;
            }
        }
        free.len()
    }
}

/// How many items of this size fit.
fn copies(size: &[u64], room: &[u64]) -> usize {
    if size.iter().zip(room).any(|(size, room)| size > room) {
        return 0;
    }
    let fitting = room.iter().zip(size).filter_map(|(room, &size)| room.checked_div(size)).min();
    fitting.and_then(|copies| usize::try_from(copies).ok()).unwrap_or(usize::MAX)
}
