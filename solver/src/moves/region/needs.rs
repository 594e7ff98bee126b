//! What a set of open bins must offer at the least, as rows that add up bin by bin.

use rustc_hash::FxHashMap;

use super::pieces::{Bins, NOWHERE, Region, bins_in};
use crate::forms::tally::{Law, TallyId};
use crate::problem::ClassId;
use crate::relax::Blends;
use crate::tables::topology::EACH_NODE;

const WATCHED_REACHES: usize = 8;
const WATCHED_CLASSES: usize = 16;

/// By bin, what it offers as a share of what is needed.
pub(super) type Row = Vec<f32>;

/// The rows of amounts, where more to spare makes packing easier, and the rows of places for pods of one class.
pub(super) fn rows(region: &Region) -> (Vec<Row>, Vec<Row>) {
    let confined = confine(region);
    (amounts(region, &confined), places(region, &confined))
}

/// The placed pieces with their reach. Of a group that must be even, each domain's least share is confined to it.
fn confine(region: &Region) -> Vec<(usize, Bins)> {
    let (problem, mut confined) = (region.problem, Vec::new());
    let mut shares = FxHashMap::<(TallyId, u32), u32>::default();
    for (at, piece) in region.pieces.iter().enumerate().filter(|(_, piece)| piece.bin != NOWHERE) {
        let own_share = problem.profile(piece.class).parts.iter().find_map(|part| {
            let (tally, counts) = (&problem.tallies[part.tally], &region.tallies[part.tally]);
            let Law::Even { max_skew, domains } = tally.law else { return None };
            let is_even = part.is_owner && part.is_member && tally.key != EACH_NODE && counts.breaches == 0;
            let domain = problem.domain(tally, region.nodes[piece.bin]).filter(|_| is_even)?;
            let least = counts
                .members
                .saturating_sub(max_skew.saturating_mul(domains.saturating_sub(1)))
                .div_ceil(domains.max(1));
            let free = shares
                .entry((part.tally, domain))
                .or_insert(counts.cell(domain).members.saturating_sub(least));
            let is_bound = *free == 0;
            *free = free.saturating_sub(1);
            let bins =
                bins_in(region.all()).filter(|&bin| problem.domain(tally, region.nodes[bin]) == Some(domain));
            is_bound.then(|| bins.fold(0, |bins, bin| bins | 1 << bin))
        });
        confined.push((at, piece.reach & own_share.unwrap_or(Bins::MAX)));
    }
    confined
}

fn amounts(region: &Region, confined: &[(usize, Bins)]) -> Vec<Row> {
    let (dims, room) = (region.dims, |bin: usize, dim: usize| f64::from(region.room(bin)[dim]));
    let blends = Blends::new(region.nodes.len(), dims, room);
    let rooms: Vec<_> = (0..region.nodes.len()).map(|bin| blends.of(dims, |dim| room(bin, dim))).collect();
    let mut counts = FxHashMap::<Bins, usize>::default();
    confined.iter().for_each(|&(_, reach)| *counts.entry(reach).or_default() += 1);
    let mut reaches: Vec<(usize, Bins)> = counts.into_iter().map(|(reach, count)| (count, reach)).collect();
    reaches.sort_unstable();
    let reaches = reaches.into_iter().rev().map(|it| it.1).filter(|&reach| reach != region.all());
    let mut rows = Vec::new();
    for reach in reaches.take(WATCHED_REACHES).chain([region.all()]) {
        let mut demand = vec![0.0; dims + blends.len()];
        for &(at, _) in confined.iter().filter(|(_, own)| own & !reach == 0) {
            blends.add(&mut demand, |dim| region.size(at)[dim].into(), 1.0);
        }
        for (dim, &demand) in demand.iter().enumerate().filter(|&(_, &demand)| demand > 0.0) {
            let share =
                |bin: usize| if reach >> bin & 1 == 1 { (rooms[bin][dim] / demand) as f32 } else { 0.0 };
            rows.push((0..rooms.len()).map(share).collect());
        }
    }
    rows
}

fn places(region: &Region, confined: &[(usize, Bins)]) -> Vec<Row> {
    let problem = region.problem;
    let mut groups = FxHashMap::<(ClassId, Bins), (usize, f32)>::default();
    for &(at, narrow) in confined {
        let piece = &region.pieces[at];
        for reach in [Some(piece.reach), Some(narrow).filter(|&it| it != piece.reach)].into_iter().flatten() {
            groups.entry((piece.class, reach)).or_insert((at, 0.0)).1 += 1.0;
        }
    }
    let row = |((class, reach), (at, count)): ((ClassId, Bins), (usize, f32))| {
        let keeps_apart = problem.profile(class).parts.iter().any(|part| {
            let tally = &problem.tallies[part.tally];
            (part.is_owner && part.is_member)
                && tally.law == Law::Apart
                && tally.key == EACH_NODE
                && region.tallies[part.tally].breaches == 0
        });
        let fitting = |bin: usize| {
            let copies = region
                .size(at)
                .iter()
                .zip(region.room(bin))
                .filter(|it| *it.0 > 0.0)
                .map(|(size, room)| (room / size).floor());
            copies.fold(if keeps_apart { 1.0 } else { count }, f32::min) * f32::from(reach >> bin & 1 == 1)
                / count
        };
        (0..region.nodes.len()).map(fitting).collect()
    };
    let (mut rows, used): (Vec<Row>, _) = (groups.into_iter().map(row).collect(), region.used());
    rows.sort_by_cached_key(|row| bins_in(used).map(|bin| row[bin]).sum::<f32>().to_bits());
    rows.truncate(WATCHED_CLASSES);
    rows
}
