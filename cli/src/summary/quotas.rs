//! What a plan takes of the queues and quotas that its pending pods are charged to.

use std::collections::BTreeMap;

use stowage_solver::model::PodId;

use super::Review;
use crate::text::{Listing, Page, amount};

const QUOTAS: Listing = Listing {
    section: "Queues and quotas",
    titles: &["QUOTA", "RESOURCE", ">BEFORE", ">AFTER", ">STILL WAITING", ">NOMINAL", ">LIMIT"],
    on_screen: 0,
    noun: "quota",
};

pub(super) fn list(page: &mut Page, &Review { cluster, plan, .. }: &Review) {
    let mut sums: BTreeMap<u32, [u128; 2]> = BTreeMap::new();
    let mut charge = |pod: PodId, side: usize| {
        for charge in &cluster.shape_of(pod).charges {
            sums.entry(charge.quota).or_default()[side] += u128::from(charge.amount);
        }
    };
    cluster.pending().for_each(|pod| charge(pod, 0));
    plan.bindings.iter().for_each(|step| charge(step.pod, 1));
    let mut sums: Vec<_> = sums.into_iter().filter(|(_, [asked, _])| *asked > 0).collect();
    sums.sort_by_key(|(_, [asked, placed])| asked == placed);
    let row = |(quota, [asked, placed]): (u32, [u128; 2])| {
        let quota = &cluster.quotas[quota as usize];
        let (show, used) = (|value: u128| amount(&quota.resource, value), u128::from(quota.used));
        let limit = |most: Option<u64>| {
            most.filter(|&most| most < u64::MAX).map_or("-".into(), |most| show(most.into()))
        };
        [
            quota.name.to_string(),
            quota.resource.to_string(),
            show(used),
            show(used + placed),
            show(asked.saturating_sub(placed)),
            limit(quota.nominal),
            limit(Some(quota.limit)),
        ]
    };
    page.list(&QUOTAS, sums.into_iter().map(row));
}
