//! The notation by which a row refers to an object's fields: `$spec.replicas | 1`.

use serde_json::{Map, Value};

use crate::error::quoted;
use crate::json::Keep;

const EACH: &str = "each";
const CONDITIONS: [(&str, bool); 2] = [("when", true), ("unless", false)];
/// Elements that `each` may make in all, since one inside another multiplies.
const MOST_REPEATS: usize = 100_000;

/// The keys of `spec.labels[example.com/name]`.
fn keys(path: &str) -> impl Iterator<Item = &str> {
    let mut rest = path.trim();
    std::iter::from_fn(move || {
        rest = Some(rest.trim_start_matches('.')).filter(|rest| !rest.is_empty())?;
        let key;
        (key, rest) = match rest.strip_prefix('[') {
            Some(inner) => inner.split_once(']').unwrap_or((inner, "")),
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        Some(key)
    })
}

/// The path of each `${path}` with the text after it, and the text before the first.
fn insertions(text: &str) -> (impl Iterator<Item = (&str, &str)>, &str) {
    let mut pieces = text.split("${");
    let start = pieces.next().unwrap_or_default();
    (pieces.map(|piece| piece.split_once('}').unwrap_or((piece, ""))), start)
}

fn is_reference(text: &str) -> bool {
    text.starts_with('$') && !text.starts_with("${")
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What the first key of a path may stand for, besides the object's own fields.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) object: &'a Value,
    pub(super) parent: &'a Value,
    pub(super) has_children: bool,
    pub(super) item: &'a Value,
}

impl Scope<'_> {
    fn get(self, path: &str) -> Value {
        let keys: Vec<_> = keys(path).collect();
        match &keys[..] {
            ["children"] => self.has_children.then_some(true).into(),
            ["parent", rest @ ..] => follow(self.parent, rest),
            ["item", rest @ ..] => follow(self.item, rest),
            all => follow(self.object, all),
        }
    }

    /// The first of the alternatives that is set.
    fn first(self, alternatives: &str) -> Value {
        let value = |text: &str| text.strip_prefix('$').map_or_else(|| text.into(), |path| self.get(path));
        alternatives
            .split('|')
            .map(|text| value(text.trim()))
            .find(|value| !value.is_null())
            .unwrap_or_default()
    }

    fn holds(self, condition: &str) -> bool {
        match condition.split_once('=') {
            Some((reference, wanted)) => plain(&self.first(reference)) == wanted.trim(),
            None => !matches!(&*plain(&self.first(condition)), "null" | "false"),
        }
    }

    /// `written` with the object's values in place of its references. `None` past the limit on repeats.
    pub(super) fn fill(self, written: &Value) -> Option<Value> {
        self.fill_within(written, &mut { MOST_REPEATS })
    }

    fn fill_within(self, written: &Value, repeats_left: &mut usize) -> Option<Value> {
        Some(match written {
            Value::String(text) if is_reference(text) => self.first(text),
            Value::String(text) => {
                let (insertions, start) = insertions(text);
                insertions
                    .fold(start.to_owned(), |text, (path, after)| text + &plain(&self.get(path)) + after)
                    .into()
            }
            Value::Array(elements) => {
                let mut filled = Vec::new();
                for element in elements {
                    let items = match element[EACH].as_str().map(|list| self.first(list)) {
                        Some(Value::Array(items)) => items,
                        Some(_) => Vec::new(),
                        None => vec![self.item.clone()],
                    };
                    *repeats_left = repeats_left.checked_sub(items.len())?;
                    for item in &items {
                        filled.push(Scope { item, ..self }.fill_within(element, repeats_left)?);
                    }
                }
                filled.into_iter().filter(|element| !element.is_null()).collect()
            }
            Value::Object(fields) => {
                let fails =
                    |(key, wanted)| written[key].as_str().is_some_and(|test| self.holds(test) != wanted);
                if CONDITIONS.into_iter().any(fails) {
                    return Some(Value::Null);
                }
                let mut filled = Map::new();
                for (key, field) in fields.iter().filter(|(key, _)| !is_directive(key)) {
                    let field = self.fill_within(field, repeats_left)?;
                    filled.extend((!field.is_null()).then(|| (key.clone(), field)));
                }
                filled.into()
            }
            _ => written.clone(),
        })
    }
}

fn is_directive(key: &str) -> bool {
    key == EACH || CONDITIONS.iter().any(|&(condition, _)| condition == key)
}

/// A path that crosses a list gives a list.
fn follow(value: &Value, keys: &[&str]) -> Value {
    match (value, keys) {
        (_, []) => value.clone(),
        (Value::Array(elements), _) => elements.iter().map(|element| follow(element, keys)).collect(),
        (_, [key, rest @ ..]) => follow(&value[*key], rest),
    }
}

/// The paths that a row refers to, each with what is needed of the value there.
#[derive(Default)]
pub(super) struct Needs(pub(super) Vec<(Vec<String>, Keep)>);

impl Needs {
    /// `wanted` is what placement reads of the value that `written` stands for.
    pub(super) fn add(&mut self, written: &Value, wanted: Keep) -> Result<(), String> {
        self.add_within(written, wanted, &[])
    }

    /// `items` are the paths that `$item` may stand for.
    fn add_within(&mut self, written: &Value, wanted: Keep, items: &[Vec<String>]) -> Result<(), String> {
        match written {
            Value::String(text) if is_reference(text) => self.push(paths(text, items), wanted),
            Value::String(text) => {
                insertions(text)
                    .0
                    .for_each(|(path, _)| self.push(paths(&format!("${path}"), items), Keep::All));
            }
            Value::Array(elements) => {
                elements.iter().try_for_each(|element| self.add_within(element, wanted, items))?;
            }
            Value::Object(fields) => {
                let own_items = written[EACH].as_str().map(|list| paths(list, items));
                let items = own_items.as_deref().unwrap_or(items);
                for (key, field) in fields {
                    if !is_directive(key) {
                        let inner = wanted.of_field(key);
                        let inner = inner.ok_or_else(|| {
                            format!("{} is not a field that placement reads there", quoted(key))
                        })?;
                        self.add_within(field, inner, items)?;
                        continue;
                    }
                    let text = field.as_str().filter(|text| is_reference(text));
                    let text =
                        text.ok_or_else(|| format!("`{key}` takes a reference, such as $spec.workers"))?;
                    match text.split_once('=') {
                        _ if key == EACH => self.push(items.to_vec(), Keep::Presence),
                        Some((reference, _)) => self.push(paths(reference, items), Keep::All),
                        None => self.push(paths(text, items), Keep::Presence),
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn push(&mut self, paths: Vec<Vec<String>>, wanted: Keep) {
        self.0.extend(paths.into_iter().map(|path| (path, wanted)));
    }
}

fn paths(alternatives: &str, items: &[Vec<String>]) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for path in alternatives.split('|').filter_map(|text| text.trim().strip_prefix('$')) {
        let keys: Vec<String> = keys(path).map(str::to_owned).collect();
        match keys.split_first() {
            Some((first, rest)) if first == "item" => {
                paths.extend(items.iter().map(|item| [item, rest].concat()))
            }
            Some((first, _)) if first == "children" => {}
            _ => paths.push(keys),
        }
    }
    paths
}
