//! Gathers warnings, one for each code however often its cause is met.

use indexmap::IndexMap;
use stowage_solver::model::Warning;

const MOST_CAUSES: usize = 8;
const MOST_EXAMPLES: usize = 3;

#[derive(Default)]
pub(super) struct Warnings(IndexMap<String, Causes>);

#[derive(Default)]
struct Causes {
    count: u64,
    /// Each cause with its first examples, one more than are shown.
    examples: IndexMap<String, Vec<String>>,
}

impl Warnings {
    pub(super) fn say(&mut self, code: &str, cause: &str) {
        self.counted(code, 1, cause, "");
    }

    pub(super) fn about(&mut self, code: &str, cause: &str, example: &str) {
        self.counted(code, 1, cause, example);
    }

    pub(super) fn counted(&mut self, code: &str, count: u64, cause: &str, example: &str) {
        let causes = self.0.entry(code.to_owned()).or_default();
        causes.count += count;
        if causes.examples.len() <= MOST_CAUSES && !causes.examples.contains_key(cause) {
            causes.examples.insert(cause.to_owned(), Vec::new());
        }
        if let Some(examples) = causes.examples.get_mut(cause)
            && examples.len() <= MOST_EXAMPLES
            && !example.is_empty()
            && !examples.iter().any(|known| known == example)
        {
            examples.push(example.to_owned());
        }
    }

    /// Takes over warnings whose counts depend on how often work was repeated, counting examples instead.
    pub(super) fn take_causes(&mut self, other: Self) {
        for (code, causes) in other.0 {
            for (cause, examples) in causes.examples {
                examples.iter().for_each(|example| self.about(&code, &cause, example));
            }
        }
    }

    pub(super) fn into_list(self) -> Vec<Warning> {
        let word = |(cause, examples): (String, Vec<String>)| match examples.is_empty() {
            true => cause,
            false => format!("{cause} ({})", abridged(examples, MOST_EXAMPLES, ", ")),
        };
        let warning = |(code, causes): (String, Causes)| {
            Warning::new(
                &code,
                causes.count,
                abridged(causes.examples.into_iter().map(word).collect(), MOST_CAUSES, "; "),
            )
        };
        self.0.into_iter().map(warning).collect()
    }
}

fn abridged(mut parts: Vec<String>, most: usize, separator: &str) -> String {
    if parts.len() > most {
        parts.truncate(most);
        parts.push("and more".into());
    }
    parts.join(separator)
}
