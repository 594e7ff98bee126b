//! One thread's state while reading: shared strings, and the parts of pods already met.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Amounts, Labels, Text};

use super::pod::{Meta, Rules, Size};
use super::{Kind, Kinds, Object, Part, PodParts};
use crate::error::Problem;
use crate::json::{Document, Keep, Likeness, Value};
use crate::{ErrorKind, limits, quantity};

/// Caches start afresh at this size, so that a process that runs for months stays small.
const CACHE_ENTRIES: usize = 1 << 16;

pub(crate) type Cache<T> = FxHashMap<Arc<[u8]>, Arc<Part<T>>>;

pub(crate) trait PodPart: Sized + Send + Sync {
    const KEEP: Keep;

    fn parse(pod: Value, context: &mut Context) -> Self;
    fn cache(context: &mut Context) -> &mut Cache<Self>;

    /// Whether a part parsed from the same JSON serves a pod of this namespace.
    fn suits(&self, _namespace: &str) -> bool {
        true
    }
}

/// A pod that the next object may be like.
struct Precedent {
    parts: Arc<PodParts>,
    /// For each position in it, a bit for each part that holds the value there. Empty until needed.
    marks: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Context {
    pub(crate) file: Text,
    /// Of the object being read.
    pub(super) namespace: Text,
    default_namespace: Text,
    pub(super) kinds: Kinds,
    texts: FxHashSet<Text>,
    pub(super) metas: Cache<Meta>,
    pub(super) rules: Cache<Rules>,
    pub(super) sizes: Cache<Size>,
    slim: Vec<u8>,
    /// The object being read, once it has turned out to be a pod, and the object before it.
    current: Option<Precedent>,
    previous: Option<Precedent>,
}

impl Context {
    pub(crate) fn new(default_namespace: Option<&str>) -> Self {
        let default_namespace = default_namespace.filter(|name| !name.is_empty()).unwrap_or("default").into();
        Self { default_namespace, ..Self::default() }
    }

    pub(crate) fn knowing(self, kinds: Kinds) -> Self {
        Self { kinds, ..self }
    }

    /// A context for another thread.
    pub(crate) fn fork(&self) -> Self {
        Self { file: self.file.clone(), kinds: self.kinds, ..Self::new(Some(&self.default_namespace)) }
    }

    /// The same, for an input that says in which namespace its objects are.
    pub(crate) fn fork_in(&self, namespace: &str) -> Self {
        Self { default_namespace: namespace.into(), ..self.fork() }
    }

    /// Reads what follows as part of an object of this namespace; empty for the default one.
    pub(crate) fn enter(&mut self, namespace: &str) {
        if namespace.is_empty() {
            self.namespace = self.default_namespace.clone();
        } else if *self.namespace != *namespace {
            self.namespace = self.intern(namespace);
        }
    }

    pub(super) fn intern(&mut self, text: &str) -> Text {
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        if self.texts.len() == CACHE_ENTRIES {
            self.texts.clear();
        }
        let text = Text::from(text);
        self.texts.insert(text.clone());
        text
    }

    pub(super) fn text(&mut self, value: Value) -> Text {
        self.intern(&value.str())
    }

    /// For names and ids, which hardly recur, and would only crowd the shared strings.
    pub(super) fn own_text(value: Value) -> Option<Text> {
        Some(value.str()).filter(|text| !text.is_empty()).map(Text::from)
    }

    /// `None` if it is empty.
    pub(super) fn some_text(&mut self, value: Value) -> Option<Text> {
        Some(value.str()).filter(|text| !text.is_empty()).map(|text| self.intern(&text))
    }

    pub(super) fn controller_uid(&mut self, metadata: Value) -> Option<Text> {
        let owner =
            metadata.get("ownerReferences").items().find(|owner| owner.get("controller").is_true())?;
        self.some_text(owner.get("uid"))
    }

    pub(super) fn texts(&mut self, list: Value) -> Vec<Text> {
        list.items().map(|item| self.text(item)).collect()
    }

    /// The parts of a value that lists several with a separator.
    pub(super) fn split(&mut self, value: Value, separator: char) -> Vec<Text> {
        let text = value.str();
        text.split(separator)
            .map(str::trim)
            .filter(|part| !part.is_empty())
            .map(|part| self.intern(part))
            .collect()
    }

    pub(super) fn labels(&mut self, mapping: Value) -> Labels {
        mapping.entries().map(|(key, value)| (self.intern(&key), self.text(value))).collect()
    }

    pub(super) fn parts(&mut self, pod: Value) -> PodParts {
        PodParts { meta: self.part(pod), rules: self.part(pod), size: self.part(pod) }
    }

    /// Tells that a scan has moved on by one object.
    pub(crate) fn next_object(&mut self) {
        self.previous = self.current.take();
    }

    /// Takes over from the pod before it each part in which no value differs.
    pub(super) fn parts_of_pod(&mut self, pod: Value) -> Arc<PodParts> {
        let precedent = match (pod.likeness(), self.previous.take()) {
            (Likeness::Unrelated, _) => return self.parts(pod).into(),
            (Likeness::Alike(changed), Some(precedent)) => self.update(precedent, pod, changed),
            _ => Precedent { parts: self.parts(pod).into(), marks: Vec::new() },
        };
        self.current.insert(precedent).parts.clone()
    }

    fn update(&mut self, precedent: Precedent, pod: Value, changed: &[u32]) -> Precedent {
        const META: u8 = 1;
        const RULES: u8 = 2;
        const SIZE: u8 = 4;
        let Precedent { mut parts, mut marks } = precedent;
        if marks.is_empty() {
            marks.resize(pod.positions().end, 0);
            for (keep, bit) in [(Meta::KEEP, META), (Rules::KEEP, RULES), (Size::KEEP, SIZE)] {
                keep.mark(pod, bit, &mut marks);
            }
        }
        let stale = changed.iter().fold(0, |stale, &at| stale | marks[at as usize]);
        if stale & META != 0 {
            Arc::make_mut(&mut parts).meta = self.part(pod);
        }
        if stale & RULES != 0 {
            Arc::make_mut(&mut parts).rules = self.part(pod);
        }
        if stale & SIZE != 0 {
            Arc::make_mut(&mut parts).size = self.part(pod);
        }
        if stale == u8::MAX {
            marks.clear();
        }
        Precedent { parts, marks }
    }

    fn part<T: PodPart>(&mut self, pod: Value) -> Arc<Part<T>> {
        let mut slim = std::mem::take(&mut self.slim);
        slim.clear();
        T::KEEP.write(pod, &mut slim);
        let known = T::cache(self).get(&slim[..]).cloned().filter(|part| part.suits(&self.namespace));
        let part = known.unwrap_or_else(|| {
            let part = Arc::new(Part { value: self.parse_slim(&slim, pod, T::parse), json: slim[..].into() });
            let cache = T::cache(self);
            if cache.len() == CACHE_ENTRIES {
                cache.clear();
            }
            if !pod.has_failed() {
                cache.insert(part.json.clone(), part.clone());
            }
            part
        });
        self.slim = slim;
        part
    }

    pub(super) fn object(&mut self, kind: &'static Kind, name: &str, value: Value) -> Object {
        let mut slim = std::mem::take(&mut self.slim);
        slim.clear();
        kind.keep.write(value, &mut slim);
        let body = self.parse_slim(&slim, value, |value, context| kind.read(value, context));
        let object = self.assemble(kind, name, &slim, body);
        self.slim = slim;
        object
    }

    /// Parses the slim copy, so that nothing can depend on a field that snapshots lack. If
    /// something is wrong, the original is parsed too, which notes the place.
    fn parse_slim<T>(&mut self, slim: &[u8], original: Value, parse: impl Fn(Value, &mut Self) -> T) -> T {
        self.parse_json(slim, &parse).unwrap_or_else(|problem| {
            let parsed = parse(original, self);
            original.fail_as(problem.kind, &problem.message);
            parsed
        })
    }

    pub(crate) fn parse_json<T>(
        &mut self,
        json: &[u8],
        parse: impl FnOnce(Value, &mut Self) -> T,
    ) -> Result<T, Problem> {
        let document = Document::parse(json)?;
        let parsed = parse(document.root(), self);
        document.check().map(|()| parsed)
    }

    pub(crate) fn stored_part<T: PodPart>(
        &mut self,
        namespace: &str,
        json: &[u8],
    ) -> Result<Arc<Part<T>>, Problem> {
        self.enter(namespace);
        Ok(Arc::new(Part { value: self.parse_json(json, T::parse)?, json: json.into() }))
    }

    pub(crate) fn stored_object(
        &mut self,
        kind: &'static Kind,
        namespace: &str,
        name: &str,
        json: &[u8],
    ) -> Result<Object, Problem> {
        self.enter(namespace);
        let body = self.parse_json(json, |value, context| kind.read(value, context))?;
        Ok(self.assemble(kind, name, json, body))
    }

    fn assemble(&mut self, kind: &'static Kind, name: &str, json: &[u8], body: super::Body) -> Object {
        let namespace = if kind.namespaced { self.namespace.clone() } else { self.intern("") };
        Object {
            kind,
            namespace,
            name: name.into(),
            json: json.into(),
            body,
            listed: false,
            secondhand: false,
            new: false,
        }
    }
}

/// The entries of a list of resources, with their quantities.
pub(super) fn quantities(
    list: Value<'_>,
) -> impl Iterator<Item = (std::borrow::Cow<'_, str>, quantity::Millis)> {
    if list.pairs().count() > limits::RESOURCES {
        list.fail_as(ErrorKind::Limit, &format!("a list is limited to {} resources", limits::RESOURCES));
    }
    list.entries().take(limits::RESOURCES).filter_map(|(name, value)| Some((name, value.millis()?)))
}

pub(super) fn amounts(list: Value) -> Amounts {
    let mut amounts = Amounts::default();
    quantities(list).for_each(|(name, millis)| amounts.set(&name, quantity::amount(&name, millis)));
    amounts
}
