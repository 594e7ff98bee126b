//! Makes each distinct spec, template and shape once.
//!
//! Layers are shared by value, so the cluster does not depend on which thread parsed which pod.
//! The addresses of parts only serve to skip work.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use stowage_solver::model::{
    AffinityTerm, Amounts, CardRequest, CardShare, Cluster, Flavors, Origin, Owner, OwnerKind,
    PodDeviceClaim, PodSpec, PodVolume, Shape, ShapeId, Template, TemplateId, Text, Toleration, Workload,
};

use super::counts::Counts;
use super::gangs::{Gangs, Unit};
use super::quotas::{Applicant, Bill, Offer, Quotas, Sponsor};
use super::sidecars::Sidecars;
use super::spec::{self, Draft};
use super::{Catalog, Owners, Standing, Warnings, admission, validity};
use crate::ReadOptions;
use crate::kube::cards::{CardDialect, OPENB_MILLI};
use crate::kube::pod::Size;
use crate::kube::{PodEntry, PodParts};

/// What a controller adds to its template.
#[derive(Default)]
pub(super) struct Additions {
    pub(super) origin: Option<Origin>,
    pub(super) owner: Option<Owner>,
    pub(super) workload: Option<Workload>,
    pub(super) labels: Vec<(Text, Text)>,
    /// The one node that its affinity allows.
    pub(super) node: Option<Text>,
    /// Its `nodeName`.
    pub(super) named_node: Option<Text>,
    pub(super) tolerations: Vec<Toleration>,
    pub(super) anti_affinity: Option<AffinityTerm>,
    pub(super) volumes: Vec<(Text, PodVolume)>,
    pub(super) unit: Option<Unit>,
    pub(super) sponsor: Sponsor,
    /// Why the controller itself would not be admitted.
    pub(super) refusal: Option<String>,
    /// The template is our own account of what a controller makes, and may lack settings.
    pub(super) is_inferred: bool,
}

/// What stands between a manifest and its pods.
pub(super) struct Gate<'a> {
    pub(super) sidecars: Sidecars<'a>,
    pub(super) counts: &'a Counts<'a>,
    /// The pods of the input come from an API server, so a Pod manifest is on its way to one.
    pub(super) is_real: bool,
}

/// The addresses of a pod's metadata and rules, its standing, and whether it is new.
type Identity = (usize, usize, Standing, bool);
/// What a pod's size adds to its template: a memory limit, cards, devices, tolerated resources, and a refusal.
type SizeRules = (Option<u64>, Vec<CardRequest>, Vec<PodDeviceClaim>, Vec<Text>, Option<String>);

pub(super) struct Layers<'a> {
    pub(super) catalog: &'a Catalog<'a>,
    owners: &'a Owners<'a>,
    pub(super) quotas: Quotas<'a>,
    pub(super) gate: Gate<'a>,
    pub(super) gangs: Gangs<'a>,
    flavors: IndexSet<Flavors, FxBuildHasher>,
    specs: IndexSet<Arc<PodSpec>, FxBuildHasher>,
    templates: IndexSet<Template, FxBuildHasher>,
    shapes: IndexSet<Shape, FxBuildHasher>,
    known_templates: FxHashMap<(Identity, SizeRules), TemplateId>,
    known_shapes: FxHashMap<(Identity, usize), ShapeId>,
    warnings: Warnings,
    /// Shapes with a size in thousandths of a byte.
    in_millibytes: FxHashSet<ShapeId>,
}

impl<'a> Layers<'a> {
    pub(super) fn new(
        catalog: &'a Catalog,
        owners: &'a Owners,
        quotas: Quotas<'a>,
        gate: Gate<'a>,
        options: &ReadOptions,
    ) -> Self {
        Self {
            catalog,
            owners,
            quotas,
            gate,
            gangs: Gangs::new(catalog, options.gang),
            flavors: Default::default(),
            specs: Default::default(),
            templates: Default::default(),
            shapes: Default::default(),
            known_templates: Default::default(),
            known_shapes: Default::default(),
            warnings: Default::default(),
            in_millibytes: Default::default(),
        }
    }

    /// Makes room for so many pods that are like no other, which saves copying large tables as they grow.
    pub(super) fn expect(&mut self, singles: usize) {
        self.specs.reserve(singles);
        self.templates.reserve(singles);
        self.shapes.reserve(singles);
    }

    pub(super) fn shape_of(&mut self, pod: &PodEntry) -> ShapeId {
        let (parts, standing) = (&pod.parts, Standing::of(pod));
        let identity = (Arc::as_ptr(&parts.meta).addr(), Arc::as_ptr(&parts.rules).addr(), standing, pod.new);
        let key = (identity, Arc::as_ptr(&parts.size).addr());
        // Hardly any claim has two pods, so remembering its pod would cost more than it saves.
        let recurs = !parts.rules.names_a_claim();
        if let Some(&shape) = recurs.then(|| self.known_shapes.get(&key)).flatten() {
            return shape;
        }
        let needs_limits = self.gate.is_real && parts.meta.owner.is_none();
        let sponsor = self.quotas.sponsor_of(parts);
        let shape = self.shape(parts, standing, needs_limits, &sponsor, |layers, size, refusal| {
            let tolerated = size
                .requests
                .iter()
                .filter(|_| layers.catalog.tolerates_resources && standing == Standing::Manifest);
            let tolerated = tolerated.map(|(name, _)| name.into()).collect();
            let devices = layers.catalog.device_resources.claims(&size.requests);
            let key = (
                identity,
                (size.lowest_memory_limit, size.cards.clone(), devices, tolerated, refusal.clone()),
            );
            recurs.then(|| layers.known_templates.get(&key).copied()).flatten().unwrap_or_else(|| {
                let unit = layers.owners.unit_of(&parts.meta, pod.new);
                let template = layers.template(
                    parts,
                    size,
                    standing,
                    Additions {
                        unit,
                        workload: layers.owners.workload_of(&parts.meta),
                        ..Additions::default()
                    },
                    refusal,
                );
                layers.known_templates.extend(recurs.then_some((key, template)));
                template
            })
        });
        self.known_shapes.extend(recurs.then_some((key, shape)));
        shape
    }

    /// The shape of the pods that a controller makes from a template.
    pub(super) fn planned_shape(&mut self, parts: &PodParts, mut additions: Additions) -> ShapeId {
        let (standing, sponsor) = (Standing::Manifest, std::mem::take(&mut additions.sponsor));
        self.shape(parts, standing, !additions.is_inferred, &sponsor, |layers, size, refusal| {
            layers.template(parts, size, standing, additions, refusal)
        })
    }

    fn shape(
        &mut self,
        parts: &PodParts,
        standing: Standing,
        needs_limits: bool,
        sponsor: &Sponsor,
        template: impl FnOnce(&mut Self, &Size, Option<String>) -> TemplateId,
    ) -> ShapeId {
        let admitted = (standing == Standing::Manifest)
            .then(|| admission::resize(parts, self.catalog, &self.gate.sidecars))
            .flatten();
        let (resources, refusal) =
            admitted.map_or((None, None), |(resources, refusal)| (Some(resources), refusal));
        let refusal = refusal.or_else(|| validity::of_resources(resources.as_ref()?, needs_limits));
        let resized = resources.as_ref().map(|resources| resources.size());
        let size = resized.as_ref().unwrap_or(&parts.size);
        let template = template(self, size, refusal);
        let mut requests = size.requests.clone();
        if let (Some(CardDialect::Openb), CardShare::Millionths(share)) =
            (parts.meta.cards.dialect, parts.meta.cards.request.share)
        {
            requests.set(OPENB_MILLI, u64::from(parts.meta.cards.request.count) * u64::from(share / 1000));
        }
        let made = &self.templates[template.index()];
        let (spec, owner) = (&*made.spec, made.owner.as_ref().map(|owner| owner.kind));
        let applicant =
            Applicant { parts, resources, size, spec, priority: spec.priority, standing, sponsor, owner };
        let bill = self.quotas.bill(&applicant, &mut self.warnings);
        let shape = self.billed(template, requests, bill);
        if parts.size.has_millibytes {
            self.in_millibytes.insert(shape);
        }
        shape
    }

    /// The shape under the first of the flavors that its queue offers, if any.
    fn billed(&mut self, template: TemplateId, requests: Amounts, bill: Bill) -> ShapeId {
        let mut under = |offer: Option<&Offer>| {
            let template = match (offer, &bill.refusal, bill.priority) {
                (None, None, None) => template,
                _ => self.amend_template(template, |spec| {
                    offer.iter().for_each(|offer| offer.apply(spec));
                    spec.queue_priority = bill.priority;
                    spec.blocked = spec.blocked.take().or_else(|| bill.refusal.as_deref().map(Text::from));
                }),
            };
            let charges = bill.due(offer);
            self.add_shape(Shape { template, requests: requests.clone(), charges })
        };
        if bill.offers.len() <= 1 {
            return under(bill.offers.first());
        }
        let shapes: Vec<_> =
            bill.offers.iter().map(|offer| (under(Some(offer)), offer.needs_room())).collect();
        let first = shapes[0].0;
        self.flavors.insert(Flavors { shapes, avoids_borrowing: bill.avoids_borrowing });
        first
    }

    fn template(
        &mut self,
        parts: &PodParts,
        size: &Size,
        standing: Standing,
        additions: Additions,
        refusal: Option<String>,
    ) -> TemplateId {
        let (meta, rules) = (&**parts.meta, &**parts.rules);
        let mut labels = meta.labels.clone();
        additions.labels.into_iter().for_each(|(key, value)| labels.set(key, value));
        let mut spec = Draft { meta, rules, size, labels: &labels, volumes: &additions.volumes, standing }
            .spec(self.catalog);
        admission::admit(&mut spec, rules, standing, self.catalog, &mut self.warnings);
        let mut refusal = additions.refusal.or(refusal);
        if standing == Standing::Manifest {
            admission::add_node_rules(&mut spec, &meta.namespace, &size.requests, self.catalog);
            refusal = refusal.or_else(|| {
                let namespace = self.catalog.namespaces.get(&*meta.namespace);
                namespace
                    .and_then(|namespace| validity::in_namespace(parts, namespace, !additions.is_inferred))
            });
            let of_claim = |volume: &PodVolume| match volume {
                PodVolume::Claim(name) => {
                    self.gate.counts.refusal(("PersistentVolumeClaim", &meta.namespace, name))
                }
                _ => None,
            };
            let of_device_claim = |claim: &PodDeviceClaim| match claim {
                PodDeviceClaim::Claim(name) => {
                    self.gate.counts.refusal(("ResourceClaim", &meta.namespace, name))
                }
                _ => None,
            };
            refusal = (refusal.or_else(|| spec.volumes.iter().find_map(of_claim)))
                .or_else(|| spec.device_claims.iter().find_map(of_device_claim));
        }
        spec.blocked = refusal.map(Text::from).or(spec.blocked.take());
        if let Some(node) = additions.named_node.as_ref().or(rules.node.as_ref()) {
            spec::assign(&mut spec, node);
        }
        admission::extend_without_repeats(&mut spec.tolerations, additions.tolerations);
        spec.pod_anti_affinity.extend(additions.anti_affinity);
        additions.node.iter().for_each(|node| spec::pin(&mut spec, node));
        let owner = match &meta.owner {
            Some(owner) if !meta.mirror || owner.manner == OwnerKind::Node => {
                Some(Owner::new(owner.manner, owner.name.clone()))
            }
            _ if meta.mirror => Some(Owner::new(OwnerKind::Node, "")),
            _ => None,
        };
        let mut template = Template {
            namespace: meta.namespace.clone(),
            owner: additions.owner.or(owner),
            origin: additions.origin,
            workload: additions.workload,
            ..Template::default()
        };
        if !template.belongs_to_node() {
            template.gang = self.gangs.membership(meta, rules, &labels, additions.unit.as_ref(), standing);
            if standing == Standing::Running {
                template.restart_group = self.gangs.restart_group(meta, &template);
            }
        } else if standing == Standing::Running {
            spec::unpin(&mut spec);
        }
        template.labels = labels;
        self.add_template(template, spec)
    }

    pub(super) fn spec_of(&self, shape: ShapeId) -> &Arc<PodSpec> {
        &self.templates[self.shapes[shape.index()].template.index()].spec
    }

    /// A shape like another, with some changes, and charged to no quota.
    pub(super) fn amend(
        &mut self,
        shape: ShapeId,
        change: impl FnOnce(&mut Amounts, &mut PodSpec),
    ) -> ShapeId {
        let Shape { template, mut requests, .. } = self.shapes[shape.index()].clone();
        let template = self.amend_template(template, |spec| change(&mut requests, spec));
        self.add_shape(Shape { template, requests, ..Shape::default() })
    }

    fn amend_template(&mut self, template: TemplateId, change: impl FnOnce(&mut PodSpec)) -> TemplateId {
        let template = self.templates[template.index()].clone();
        let mut spec = (*template.spec).clone();
        change(&mut spec);
        self.add_template(template, spec)
    }

    fn add_template(&mut self, mut template: Template, spec: PodSpec) -> TemplateId {
        let (at, _) = self.specs.insert_full(Arc::new(spec));
        template.spec = self.specs[at].clone();
        TemplateId::new(self.templates.insert_full(template).0)
    }

    fn add_shape(&mut self, shape: Shape) -> ShapeId {
        ShapeId::new(self.shapes.insert_full(shape).0)
    }

    pub(super) fn finish(self, cluster: &mut Cluster, warnings: &mut Warnings) {
        cluster.templates = self.templates.into_iter().collect();
        cluster.shapes = self.shapes.into_iter().collect();
        cluster.quotas = self.quotas.into_list();
        cluster.flavors = self.flavors.into_iter().collect();
        cluster.gangs = self.gangs.finish(cluster, warnings);
        warnings.take_causes(self.warnings);
        if self.in_millibytes.is_empty() {
            return;
        }
        for pod in cluster.pods.iter().filter(|pod| self.in_millibytes.contains(&pod.shape)) {
            let cause = "memory or storage is written with `m`, which means thousandths of a byte: for 512m, write 512Mi";
            warnings.about("millibytes", cause, &pod.name);
        }
    }
}
