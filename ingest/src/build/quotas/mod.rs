//! What ResourceQuotas and queues have left, and what they charge each pod.

mod books;
mod kueue;
mod membership;
mod resource_quotas;
mod trees;

use rustc_hash::FxHashMap;
use stowage_solver::model::{Charge, Cluster, OwnerKind, PodSpec, Quota};

use super::counts::Counts;
use super::{Catalog, NodeIndex, Owners, Standing, Warnings};
use crate::kube::pod::{Resources, Size};
use crate::kube::queues::Marks;
use crate::kube::{Object, PodEntry, PodParts, Stage};
use books::Books;
use kueue::Kueue;
pub(super) use kueue::Offer;
use resource_quotas::ResourceQuotas;
pub(super) use resource_quotas::devices_by_class;
use trees::Trees;

const MISSING_QUEUE: &str = "missing-queue";

/// A pod as a quota or a queue sees it.
pub(super) struct Applicant<'a> {
    pub(super) parts: &'a PodParts,
    /// After admission, if that changed them.
    pub(super) resources: Option<Resources>,
    pub(super) size: &'a Size,
    pub(super) spec: &'a PodSpec,
    pub(super) priority: i32,
    pub(super) standing: Standing,
    pub(super) sponsor: &'a Sponsor,
    pub(super) owner: Option<OwnerKind>,
}

/// What a pod's workload means to queues.
#[derive(Clone, Default)]
pub(super) struct Sponsor {
    /// The pod's own, under those of its workload.
    pub(super) marks: Marks,
    /// Kueue has reserved quota for all its pods.
    pub(super) is_admitted: bool,
    /// Its operator chooses the scheduler.
    pub(super) picks_scheduler: bool,
}

#[derive(Default)]
pub(super) struct Bill<'a> {
    at_creation: Vec<Charge>,
    at_placement: Vec<Charge>,
    /// It pays for one of these too, when it is created.
    pub(super) offers: Vec<Offer<'a>>,
    pub(super) avoids_borrowing: bool,
    pub(super) priority: Option<i32>,
    pub(super) refusal: Option<String>,
}

impl Bill<'_> {
    pub(super) fn due(&self, offer: Option<&Offer>) -> Vec<Charge> {
        [&self.at_creation[..], &self.at_placement, offer.map_or(&[][..], |offer| &offer.charges)].concat()
    }

    fn unpaid(mut self, standing: Standing) -> Self {
        if standing != Standing::Manifest {
            (self.at_creation, self.offers) = Default::default();
        }
        if standing == Standing::Running {
            (self.at_placement, self.priority) = Default::default();
        }
        self
    }

    fn refuse(&mut self, cause: String) {
        self.refusal.get_or_insert(cause);
    }
}

pub(super) struct Quotas<'a> {
    owners: &'a Owners<'a>,
    books: Books,
    resource_quotas: ResourceQuotas<'a>,
    trees: Trees<'a>,
    pub(super) kueue: Kueue<'a>,
}

impl<'a> Quotas<'a> {
    pub(super) fn new(
        objects: &[&'a Object],
        catalog: &'a Catalog,
        owners: &'a Owners,
        counts: &Counts,
        cluster: &Cluster,
    ) -> Self {
        let mut books = Books::default();
        Self {
            owners,
            resource_quotas: ResourceQuotas::new(objects, catalog, counts, cluster, &mut books),
            trees: Trees::new(objects, catalog, cluster, &mut books),
            kueue: Kueue::new(objects, catalog, &mut books),
            books,
        }
    }

    /// Counts the pods that stay, and gives back what the `replaced` ones held.
    pub(super) fn settle(
        mut self,
        pods: &[&PodEntry],
        replaced: &[&PodEntry],
        nodes: &NodeIndex,
        cluster: &Cluster,
    ) -> Self {
        let mut bills = FxHashMap::default();
        let every = pods.iter().map(|pod| (pod, false)).chain(replaced.iter().map(|pod| (pod, true)));
        let has_quotas = !self.books.quotas.is_empty();
        for (pod, is_freed) in every.take_while(|_| has_quotas).filter(|it| it.0.stage == Stage::Created) {
            let PodParts { meta, rules, size } = &*pod.parts;
            let key =
                (std::ptr::from_ref(&**meta), rules.json.as_ptr(), size.json.as_ptr(), pod.node.is_some());
            let bill = bills.entry(key).or_insert_with(|| self.bill_of(pod));
            let node = pod.node.as_ref().filter(|_| bill.offers.len() > 1).and_then(|name| nodes.get(name));
            let suits = |offer: &&Offer| node.is_some_and(|&node| offer.selects(&cluster[node].labels));
            let offer = bill.offers.iter().find(suits).or(bill.offers.first());
            held(bill, offer, pod).for_each(|charge| self.books.count(charge, is_freed));
        }
        self.books.settle();
        self
    }

    /// What quotas get back when an existing pod goes.
    pub(super) fn refunds(&self, pod: &PodEntry) -> Vec<Charge> {
        let bill = self.bill_of(pod);
        held(&bill, bill.offers.first(), pod).collect()
    }

    /// What the pod has yet to pay. A running pod is refused if its replacement would be.
    pub(super) fn bill(&self, applicant: &Applicant, warnings: &mut Warnings) -> Bill<'a> {
        let mut bill = self.whole_bill(applicant, warnings);
        if applicant.standing == Standing::Running
            && let Some(quota) = bill.at_placement.iter().find_map(|it| self.books.overdrawn(it.quota))
        {
            bill.refuse(format!("{} is over its limit on {}", quota.name, quota.resource));
        }
        bill.unpaid(applicant.standing)
    }

    fn whole_bill(&self, applicant: &Applicant, warnings: &mut Warnings) -> Bill<'a> {
        let mut bill = Bill::default();
        self.resource_quotas.charge(applicant, &self.books, &mut bill);
        if !matches!(applicant.owner, Some(OwnerKind::DaemonSet | OwnerKind::Node)) {
            self.kueue.charge(applicant, &mut bill, warnings);
            self.trees.charge(applicant, &mut bill, warnings);
        }
        bill
    }

    fn bill_of(&self, pod: &PodEntry) -> Bill<'a> {
        let parts = &*pod.parts;
        let applicant = Applicant {
            parts,
            resources: None,
            size: &parts.size,
            spec: &parts.rules.spec,
            priority: parts.rules.priority.unwrap_or(0),
            standing: Standing::of(pod),
            sponsor: &self.sponsor_of(parts),
            owner: parts.meta.owner.as_ref().map(|owner| owner.manner),
        };
        self.whole_bill(&applicant, &mut Warnings::default())
    }

    /// Of a pod that is given by itself.
    pub(super) fn sponsor_of(&self, parts: &PodParts) -> Sponsor {
        Sponsor { marks: self.owners.marks_of(&parts.meta), ..Sponsor::default() }
    }

    pub(super) fn into_list(self) -> Vec<Quota> {
        self.books.quotas
    }
}

fn held<'b>(bill: &'b Bill, offer: Option<&'b Offer>, pod: &PodEntry) -> impl Iterator<Item = Charge> + 'b {
    let placed = if pod.node.is_some() { &bill.at_placement[..] } else { &[] };
    bill.at_creation.iter().chain(placed).chain(offer.into_iter().flat_map(|offer| &offer.charges)).copied()
}
