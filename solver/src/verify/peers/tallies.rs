//! Which pods must be counted where, for the rules that a plan meets.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Plan;
use crate::model::{
    AffinityTerm, Cluster, Node, NodeId, NodeSelector, Operator, PodSpec, Selector, Spread, Template,
    TemplateId, Toleration,
};
use crate::verify::selection::SelectorIndex;
use crate::verify::world::{selects, tolerates_all};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Attraction,
    Repulsion,
    Limit { most: u32 },
    Spread { scope: usize },
}

/// A count, domain by domain, of the pods that match every term.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Tally {
    pub(super) kind: Kind,
    /// Their topology keys are not read.
    terms: Vec<AffinityTerm>,
    /// A position in `Tallies::domains`; `None` makes each node a domain.
    key: Option<usize>,
}

/// The nodes that count for a spread constraint.
pub(super) struct Scope<'a> {
    spec: &'a PodSpec,
    spread: &'a Spread,
}

/// All that a [`Scope`] and its number of domains depend on.
#[derive(PartialEq, Eq, Hash)]
struct ScopeKey<'a> {
    own_key: &'a str,
    all_keys: Vec<&'a str>,
    affinity: Option<(&'a Selector, &'a Option<NodeSelector>)>,
    tolerations: Option<&'a [Toleration]>,
}

impl Scope<'_> {
    pub(super) fn includes(&self, node: &Node) -> bool {
        // The constraint's own key is checked when the node's domain is looked up.
        let Self { spec, spread } = self;
        (spec.spread.len() == 1 || spec.spread.iter().all(|it| node.labels.get(&it.topology_key).is_some()))
            && (spread.ignores_node_affinity || selects(spec, node))
            && (!spread.honors_taints || tolerates_all(spec, node))
    }
}

/// One pod's rules, as tallies.
#[derive(Default)]
pub(super) struct Rules<'a> {
    pub(super) spread: Vec<(u32, &'a Spread)>,
    pub(super) affinity: Vec<u32>,
    /// With weights, whose sum over the tallies that select a pod is the number of terms that do.
    pub(super) anti_affinity: Vec<(u32, i64)>,
    pub(super) limits: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Tallies<'a> {
    pub(super) all: IndexSet<Tally, FxBuildHasher>,
    pub(super) scopes: Vec<Scope<'a>>,
    scope_keys: FxHashMap<ScopeKey<'a>, usize>,
    /// For each topology key, each node's domain.
    domains: Vec<Vec<Option<u32>>>,
    keys: FxHashMap<&'a str, usize>,
    rules: Vec<Rules<'a>>,
    /// By template. Both are empty if no pod has such rules.
    rules_of: Vec<Option<usize>>,
    selecting: Vec<Vec<u32>>,
}

fn has_rules(spec: &PodSpec) -> bool {
    !(spec.pod_anti_affinity.is_empty()
        && spec.pod_affinity.is_empty()
        && spec.spread.is_empty()
        && spec.node_limits.is_empty())
}

impl<'a> Tallies<'a> {
    pub(super) fn new(cluster: &'a Cluster, plan: &Plan) -> Self {
        let mut tallies = Self::default();
        if !cluster.templates.iter().any(|template| has_rules(&template.spec)) {
            return tallies;
        }
        let mut arrives = vec![false; cluster.templates.len()];
        for pod in plan.moves.iter().map(|it| it.pod).chain(plan.bindings.iter().map(|it| it.pod)) {
            arrives[cluster.shape_of(pod).template.index()] = true;
        }
        let mut known = FxHashMap::default();
        for (template, arrives) in cluster.templates.iter().zip(arrives) {
            // A move may take away the neighbour of a pod that stays.
            let arrives = arrives || !(plan.moves.is_empty() || template.spec.pod_affinity.is_empty());
            let rules = has_rules(&template.spec).then(|| {
                *known.entry((Arc::as_ptr(&template.spec), &*template.namespace, arrives)).or_insert_with(
                    || {
                        let rules = tallies.compile(cluster, template, arrives);
                        tallies.rules.push(rules);
                        tallies.rules.len() - 1
                    },
                )
            });
            tallies.rules_of.push(rules);
        }
        tallies.selecting = tallies.match_templates(cluster);
        tallies
    }

    #[inline]
    pub(super) fn rules(&self, template: TemplateId) -> Option<&Rules<'a>> {
        Some(&self.rules[(*self.rules_of.get(template.index())?)?])
    }

    /// The tallies that count pods of this template, in order.
    #[inline]
    pub(super) fn selecting(&self, template: TemplateId) -> &[u32] {
        self.selecting.get(template.index()).map_or(&[], |tallies| tallies)
    }

    #[inline]
    pub(super) fn domain(&self, tally: u32, node: NodeId) -> Option<u32> {
        match self.all[tally as usize].key {
            Some(key) => self.domains[key][node.index()],
            None => Some(node.index() as u32),
        }
    }

    /// Of a pod that only runs, only anti-affinity and node limits still have force.
    fn compile(&mut self, cluster: &'a Cluster, template: &'a Template, arrives: bool) -> Rules<'a> {
        let spec = &*template.spec;
        let mut rules = Rules::default();
        for term in &spec.pod_anti_affinity {
            let key = Some(self.key(cluster, &term.topology_key));
            for (part, weight) in without_not_in(term) {
                rules.anti_affinity.push((self.add(Kind::Repulsion, vec![part], key), weight));
            }
        }
        let in_namespace = |selector: Selector| {
            vec![AffinityTerm {
                selector,
                namespaces: vec![template.namespace.clone()],
                ..Default::default()
            }]
        };
        for limit in &spec.node_limits {
            rules.limits.push(self.add(
                Kind::Limit { most: limit.most },
                in_namespace(limit.selector.clone()),
                None,
            ));
        }
        if !arrives {
            return rules;
        }
        for term in &spec.pod_affinity {
            let key = Some(self.key(cluster, &term.topology_key));
            rules.affinity.push(self.add(Kind::Attraction, spec.pod_affinity.clone(), key));
        }
        for spread in &spec.spread {
            // The scheduler counts no pod for an empty selector.
            let is_empty = spread.selector.requirements.is_empty();
            let selector = if is_empty { Selector::nothing() } else { spread.selector.clone() };
            let kind = Kind::Spread { scope: self.scope(spec, spread) };
            let key = Some(self.key(cluster, &spread.topology_key));
            rules.spread.push((self.add(kind, in_namespace(selector), key), spread));
        }
        rules
    }

    fn add(&mut self, kind: Kind, terms: Vec<AffinityTerm>, key: Option<usize>) -> u32 {
        self.all.insert_full(Tally { kind, terms, key }).0 as u32
    }

    fn key(&mut self, cluster: &'a Cluster, key: &'a str) -> usize {
        *self.keys.entry(key).or_insert_with(|| {
            let mut values: IndexSet<&str, FxBuildHasher> = IndexSet::default();
            let domain = |node: &'a Node| Some(values.insert_full(node.labels.get(key)?).0 as u32);
            self.domains.push(cluster.nodes.iter().map(domain).collect());
            self.domains.len() - 1
        })
    }

    fn scope(&mut self, spec: &'a PodSpec, spread: &'a Spread) -> usize {
        let key = ScopeKey {
            own_key: &spread.topology_key,
            all_keys: spec.spread.iter().map(|it| &*it.topology_key).collect(),
            affinity: (!spread.ignores_node_affinity).then_some((&spec.node_selector, &spec.node_affinity)),
            tolerations: spread.honors_taints.then_some(&spec.tolerations),
        };
        *self.scope_keys.entry(key).or_insert_with(|| {
            self.scopes.push(Scope { spec, spread });
            self.scopes.len() - 1
        })
    }

    fn match_templates(&self, cluster: &Cluster) -> Vec<Vec<u32>> {
        let first_terms = self.all.iter().map(|tally| &tally.terms[0]);
        let index =
            SelectorIndex::new(first_terms.map(|term| {
                (term.namespace_selector.is_none().then_some(&term.namespaces[..]), &term.selector)
            }));
        let selecting = |template| {
            let mut found = index.candidates(template);
            found.retain(|&at| self.all[at].terms.iter().all(|term| matches(cluster, term, template)));
            found.into_iter().map(|at| at as u32).collect()
        };
        cluster.templates.iter().map(selecting).collect()
    }
}

fn matches(cluster: &Cluster, term: &AffinityTerm, template: &Template) -> bool {
    term.selector.matches(&template.labels)
        && term.covers_namespace(&template.namespace, cluster.namespace_labels(&template.namespace))
}

/// Writes "all but mine" as "all" less "mine". A thousand jobs that each avoid all the others
/// then count a pod twice, not a thousand times.
fn without_not_in(term: &AffinityTerm) -> Vec<(AffinityTerm, i64)> {
    let Some(at) = term.selector.requirements.iter().position(|test| test.operator == Operator::NotIn) else {
        return vec![(term.clone(), 1)];
    };
    let (mut all, mut mine) = (term.clone(), term.clone());
    all.selector.requirements.remove(at);
    mine.selector.requirements[at].operator = Operator::In;
    vec![(all, 1), (mine, -1)]
}
