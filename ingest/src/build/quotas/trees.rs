//! Trees of queues with a limit at each level, which charge a pod when it is placed.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use stowage_solver::model::{Amounts, Cluster, Quota, Text};
use stowage_solver::{Gpus, Shortfall};

use super::books::{self, Books};
use super::membership::{Directory, Seat};
use super::{Applicant, Bill, MISSING_QUEUE};
use crate::build::{Catalog, Standing, Warnings};
use crate::kube::queues::{Limits, Queue, System};
use crate::kube::{Body, Object};

pub(super) type Queues = IndexMap<(System, Text), Queue, FxBuildHasher>;
/// For each resource, the nearest quota at or above a queue.
type Accounts = Vec<(Text, u32)>;

#[derive(Clone, Default)]
struct Branch {
    of_all: Accounts,
    /// Pods that cannot be preempted cannot borrow either, so they are charged to these too.
    of_lasting: Accounts,
    refusal: Option<String>,
    has_children: bool,
}

pub(super) struct Trees<'a> {
    directory: Directory<'a>,
    /// In the order of the directory's queues.
    branches: Vec<Branch>,
    largest_card_mib: u32,
}

impl<'a> Trees<'a> {
    pub(super) fn new(
        objects: &[&'a Object],
        catalog: &'a Catalog,
        cluster: &Cluster,
        books: &mut Books,
    ) -> Self {
        let mut queues = Queues::default();
        for object in objects {
            if let Body::Queue(queue) = &object.body {
                queues.insert((queue.system, object.name.clone()), (**queue).clone());
            }
        }
        let directory = Directory::new(queues, objects, catalog);
        let largest_card_mib =
            if directory.queues.is_empty() { 0 } else { Gpus::of(cluster).largest_card_mib };
        Self { branches: branches(&directory.queues, cluster, books), directory, largest_card_mib }
    }

    pub(super) fn charge(&self, applicant: &Applicant, bill: &mut Bill, warnings: &mut Warnings) {
        let Some(Seat { system, queue, at, is_lasting }) = self.directory.seat(applicant) else {
            return check_scheduler(applicant, warnings);
        };
        let Some(branch) = at.map(|at| &self.branches[at]) else {
            if applicant.standing != Standing::Running {
                warnings.about(MISSING_QUEUE, &missing(system), &queue);
            }
            return;
        };
        let is_parent = branch.has_children && self.directory.queues.contains_key(&(system, queue.clone()));
        let as_parent =
            || is_parent.then(|| format!("{} has queues below it, and takes no pods", title(system, &queue)));
        branch.refusal.clone().or_else(as_parent).into_iter().for_each(|cause| bill.refuse(cause));
        let accounts = branch.of_all.iter().chain(branch.of_lasting.iter().filter(|_| is_lasting));
        let charges =
            accounts.filter_map(|(resource, at)| books::charge(*at, self.amount(applicant, resource)));
        bill.at_placement.extend(charges);
    }

    fn amount(&self, Applicant { parts, size, .. }: &Applicant, resource: &str) -> u64 {
        match resource {
            Amounts::PODS => 1,
            Shortfall::CARD_SHARE => {
                let shares =
                    parts.meta.cards.dialect.map(|_| std::slice::from_ref(&parts.meta.cards.request));
                Gpus::taken(&size.requests, shares.unwrap_or_default(), self.largest_card_mib)
                    .div_ceil(Gpus::ONE / 1000)
            }
            _ => size.requests.get(resource),
        }
    }
}

fn branches(queues: &Queues, cluster: &Cluster, books: &mut Books) -> Vec<Branch> {
    let parent_of = |queue: &Queue| queues.get_index_of(&(queue.system, queue.parent.clone()?));
    let parents: Vec<_> = queues.values().map(parent_of).collect();
    let in_circle =
        Branch { refusal: Some("the parents of its queue form a circle".into()), ..Branch::default() };
    let mut branches = vec![in_circle; queues.len()];
    let mut total = Amounts::default();
    cluster.nodes.iter().take_while(|_| !queues.is_empty()).for_each(|node| total.add(&node.allocatable));
    let mut reserved: FxHashMap<Option<usize>, Amounts> = FxHashMap::default();
    queues
        .values()
        .zip(&parents)
        .for_each(|(queue, &at)| reserved.entry(at).or_default().add(&queue.reserved));

    for at in books::top_down(&parents) {
        let Some(((system, name), queue)) = queues.get_index(at) else { continue };
        let mut branch = parents[at].map_or_else(Branch::default, |parent| {
            branches[parent].has_children = true;
            Branch { has_children: false, ..branches[parent].clone() }
        });
        let title = title(*system, name);
        let mut most = queue.most.clone();
        // A root's limit is the size of the cluster, which the nodes enforce by themselves.
        most.retain(|(resource, most)| **name != *"root" || *most < total.get(resource));
        for (resource, of_all) in reserved.get(&parents[at]).into_iter().flat_map(Amounts::iter) {
            let above = account(&branch.of_all, resource).map(|at| books.quotas[at as usize].limit);
            let of_siblings = of_all.saturating_sub(queue.reserved.get(resource));
            if *system == System::Volcano && of_siblings > 0 {
                let left = above.unwrap_or(u64::MAX).min(total.get(resource)).saturating_sub(of_siblings);
                lower(&mut most, resource, left);
            }
        }
        open(&mut branch.of_all, &most, books, |resource| {
            let nominal = queue.deserved.iter().find(|it| *it.0 == *resource).map(|it| it.1);
            Quota { name: (*title).into(), used: queue.used.get(resource), nominal, ..Quota::default() }
        });
        if matches!(system, System::Kai | System::Koordinator) {
            let name = Text::from(format!("{title}, for pods that cannot be preempted"));
            open(&mut branch.of_lasting, &queue.deserved, books, |_| Quota {
                name: name.clone(),
                ..Quota::default()
            });
        }
        let closed = queue.closed.as_ref().map(|state| format!("{title} is {}", state.to_lowercase()));
        branch.refusal = branch.refusal.or(closed);
        branches[at] = branch;
    }
    branches
}

fn account(accounts: &Accounts, resource: &str) -> Option<u32> {
    accounts.iter().find(|it| *it.0 == *resource).map(|it| it.1)
}

fn lower(limits: &mut Limits, resource: &str, most: u64) {
    match limits.iter_mut().find(|it| *it.0 == *resource) {
        Some((_, limit)) => *limit = most.min(*limit),
        None => limits.push((resource.into(), most)),
    }
}

/// Puts a quota for each limit below the nearest one above.
fn open(accounts: &mut Accounts, limits: &Limits, books: &mut Books, quota: impl Fn(&str) -> Quota) {
    for (resource, limit) in limits {
        let mut quota = quota(resource);
        (quota.resource, quota.limit) = (resource.clone(), *limit);
        (quota.parent, quota.is_queue) = (account(accounts, resource), true);
        accounts.retain(|it| it.0 != *resource);
        accounts.push((resource.clone(), books.open(quota)));
    }
}

fn title(system: System, name: &str) -> String {
    match system {
        System::Volcano => format!("Volcano queue {name}"),
        System::Kai => format!("KAI queue {name}"),
        System::YuniKorn => format!("queue {name}"),
        System::Koordinator => format!("ElasticQuota {name}"),
    }
}

fn missing(system: System) -> String {
    let (what, objects) = match system {
        System::Volcano => ("a Volcano queue", "queues.scheduling.volcano.sh"),
        System::Kai => ("a KAI queue", "queues.scheduling.run.ai"),
        System::YuniKorn => {
            ("a YuniKorn queue", "configmaps -A --field-selector metadata.name=yunikorn-configs")
        }
        System::Koordinator => ("an elastic quota", "elasticquotas -A"),
    };
    format!(
        "{what} is not in the input, so its limits are not applied; add the output of `kubectl get {objects} -o json`"
    )
}

fn check_scheduler(applicant: &Applicant, warnings: &mut Warnings) {
    let is_known = |name: &&Text| {
        name.starts_with("stowage") || ["koord-scheduler", "hami-scheduler"].contains(&&***name)
    };
    let name = applicant.parts.rules.scheduler.as_ref().filter(|name| !is_known(name));
    if let Some(name) = name.filter(|_| applicant.standing == Standing::Manifest) {
        let cause = "a scheduler is not known, so its pods are planned by kube-scheduler's rules; if it has queues, add the \
                     output of `kubectl get queues,elasticquotas -A -o json`";
        warnings.about("unknown-scheduler", cause, name);
    }
}
