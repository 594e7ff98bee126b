//! Runs the rules over a cluster, and sorts its pods into classes.

use std::sync::OnceLock;

use fearless_simd::Level;
use rustc_hash::FxHashMap;

use super::census::{Census, Stretch};
use super::classes::ClassBuilder;
use super::room::Room;
use super::{ClassId, Problem, gangs, nominees};
use crate::error::Error;
use crate::forms::dims::{self, Dim};
use crate::forms::{Compiled, Forms, Profile, Scope, Use};
use crate::model::{Cluster, PodId, ShapeId};
use crate::rule::Rule;
use crate::rules::RULES;
use crate::tables::id::NONE;
use crate::tables::lists::Lists;
use crate::tables::masks::EVERYWHERE;

impl Problem {
    pub(crate) fn new(cluster: &Cluster, scope: Scope) -> Result<Self, Error> {
        let (tables, census) =
            crate::parallel::both(cluster, || cluster.validate_tables(), || Census::take(cluster));
        let Census { pending: stretches, running, has_usage, has_ages } =
            tables.and(census.ok_or(Cluster::UNSOUND_POD))?;
        let movable = if scope.moves_pods { &running[..] } else { &[] };
        let pending_shapes = distinct(cluster, stretches.iter().map(|stretch| stretch.shape));
        let all_shapes = scope.moves_pods.then(|| {
            distinct(
                cluster,
                movable.iter().map(|&(pod, _)| cluster[pod].shape).chain(pending_shapes.iter().copied()),
            )
        });
        let shapes = all_shapes.as_ref().unwrap_or(&pending_shapes);
        let has_usage = has_usage || cluster.nodes.iter().any(|node| node.usage.is_some());
        let mut dims = dims::dimensions(cluster, scope, shapes, has_usage)?;

        let mut uses = vec![Use::Unused; cluster.templates.len()];
        running.iter().for_each(|&(pod, _)| uses[cluster.shape_of(pod).template.index()] = Use::Bystander);
        shapes.iter().for_each(|&shape| uses[cluster[shape].template.index()] = Use::Placed);
        let mut forms = Forms::new(cluster, scope, (&uses, &running), dims.len());
        RULES.iter().for_each(|compile| compile(&mut forms));
        let Compiled { mut profiles, profile_of, tallies, dims: added, checks, mut masks, destinations } =
            forms.finish();
        let (added, counted): (Vec<Dim>, Vec<Vec<i64>>) = added.into_iter().unzip();
        dims.extend(added);
        let gang_keys = (cluster.gangs.iter())
            .map(|gang| gang.topology.iter().map(|rule| masks.index.key(&rule.key)).collect())
            .collect();
        let withdrawn = profiles.len() as u32;
        profiles.extend(
            [Rule::Blocked, Rule::Nominated].map(|rule| Profile { veto: Some(rule), ..Profile::default() }),
        );
        let nominees = nominees::awaiting_victims(cluster, &running);
        let is_nominee = |pod: PodId| nominees.binary_search_by_key(&pod, |entry| entry.0).is_ok();

        let kind_of = |pod: PodId| (cluster[pod].shape, profile_of[cluster.shape_of(pod).template.index()]);
        let has_cards = dims.iter().any(Dim::is_card_share);
        let Room { capacity, free, saturated } = Room::new(
            cluster,
            (&dims, &counted),
            running.iter().chain(&nominees).copied(),
            |pod| &profiles[kind_of(pod).1 as usize],
            has_cards,
        );

        let mut builder = ClassBuilder::new(cluster, (&dims, &capacity), &profiles, &mut masks);
        let class_of_shape = builder.classes_of_shapes(&pending_shapes, &profile_of);
        let mut class_of_pod = vec![ClassId(NONE); cluster.pods.len()];
        for stretch in &stretches {
            let pod = PodId::new(stretch.pods().start);
            class_of_pod[stretch.pods()].fill(match stretch.is_special {
                false => class_of_shape[stretch.shape.index()],
                true if cluster[pod].terminating => builder.class((stretch.shape, withdrawn), None, None),
                true if is_nominee(pod) => builder.class((stretch.shape, withdrawn + 1), None, None),
                true => builder.class(kind_of(pod), dims::usage_of(cluster, pod), None),
            });
        }
        let mut unmeasured = FxHashMap::default();
        for &(pod, _) in movable {
            let within = destinations.get(pod.index()).copied().unwrap_or(EVERYWHERE);
            let mut class = |usage| builder.class(kind_of(pod), usage, Some(within));
            class_of_pod[pod.index()] = match dims::usage_of(cluster, pod) {
                None => *unmeasured.entry((cluster[pod].shape, within)).or_insert_with(|| class(None)),
                usage => class(usage),
            };
        }
        let ClassBuilder { classes, demands, extras, .. } = builder;
        let mut pending = list_by_class(classes.len(), &stretches, &class_of_pod);
        if has_ages {
            (0..classes.len()).for_each(|class| {
                pending.get_mut(class).sort_by_key(|&pod| super::waits_since(cluster, pod))
            });
        }

        let mut problem = Self {
            level: Level::new(),
            nodes: cluster.nodes.len(),
            moves_pods: scope.moves_pods,
            has_cards,
            has_ages,
            dims,
            mask_words: vec![OnceLock::new(); masks.sets.len()],
            masks: masks.sets.into_values(),
            topologies: masks.index.topologies,
            tallies,
            profiles,
            classes,
            extras: extras.into_values(),
            gangs: Vec::new(),
            running,
            capacity,
            free_at_start: free,
            saturated,
            checks_at_start: checks,
            profile_of_template: profile_of,
            class_of_pod,
            demands,
            pending,
            members: OnceLock::new(),
        };
        problem.gangs = gangs::rosters(cluster, &problem, gang_keys);
        Ok(problem)
    }
}

/// In the order of their ids.
fn distinct(cluster: &Cluster, shapes: impl Iterator<Item = ShapeId>) -> Vec<ShapeId> {
    let mut is_seen = vec![false; cluster.shapes.len()];
    shapes.for_each(|shape| is_seen[shape.index()] = true);
    (0..is_seen.len()).filter(|&at| is_seen[at]).map(ShapeId::new).collect()
}

fn list_by_class(classes: usize, stretches: &[Stretch], class_of_pod: &[ClassId]) -> Lists<PodId> {
    let runs = stretches
        .iter()
        .map(|stretch| (class_of_pod[stretch.pods().start].0, stretch.pods().map(PodId::new)));
    Lists::of_runs(classes, runs)
}
