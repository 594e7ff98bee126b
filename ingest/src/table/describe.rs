//! What `kubectl describe nodes` prints.

use serde_json::{Map, Value, json};

use crate::error::quoted;
use crate::kube::{Batch, Context, Note};
use crate::source::chatter;
use crate::{Error, quantity};

const PODS: &str = "Non-terminated Pods";
const ALLOCATED: &str = "Allocated resources";
const LACKS: &str = "`kubectl describe nodes` shows no labels, owners, ports or volumes of running pods, so rules \
                     between pods cannot see them and none is moved; `kubectl get ... -o json` has those";

/// Whether a text that starts with these lines describes nodes.
pub(crate) fn is_description<'a>(mut lines: impl Iterator<Item = &'a str>) -> bool {
    ["Name:", "Roles:"].iter().all(|title| lines.next().is_some_and(|line| line.starts_with(title)))
}

/// A line's number and its words.
type Row<'a> = (usize, Vec<&'a str>);

/// A title at the start of a line, with the rest of that line and the indented ones below it.
struct Section<'a> {
    title: &'a str,
    line: usize,
    rows: Vec<Row<'a>>,
}

/// A line's number and what is wrong there.
type Fault = (usize, String);

pub(crate) fn read(file: &str, text: &str, context: &mut Context) -> Result<Batch, Error> {
    let mut batch = Batch::default();
    let sections = sections(text, &mut batch);
    for node in sections.chunk_by(|_, next| next.title != "Name") {
        let objects =
            Description(node).objects().map_err(|(line, cause)| Error::invalid(file, cause).at(line, 0))?;
        for object in objects {
            context
                .read_json(&object, &mut batch)
                .map_err(|problem| problem.in_file(file).at(node[0].line, 0))?;
        }
    }
    batch.pods.iter_mut().for_each(|pod| pod.secondhand = true);
    batch.objects.iter_mut().for_each(|object| object.secondhand = true);
    batch.notes.push(Note::new("described-nodes", LACKS));
    Ok(batch)
}

fn sections<'a>(text: &'a str, batch: &mut Batch) -> Vec<Section<'a>> {
    let mut sections: Vec<Section> = Vec::new();
    for (line, mut rest) in (1..).zip(text.lines()) {
        if rest.starts_with('#') || chatter::skip(rest.as_bytes(), batch) {
            continue;
        }
        if let Some((title, value)) = rest.split_once(':').filter(|_| !rest.starts_with([' ', '\t'])) {
            sections.push(Section { title, line, rows: Vec::new() });
            rest = value;
        }
        let words: Vec<_> = rest.split_whitespace().collect();
        if let Some(section) = sections.last_mut().filter(|_| !matches!(words[..], [] | ["<none>"])) {
            section.rows.push((line, words));
        }
    }
    sections
}

/// The sections of one node.
struct Description<'a>(&'a [Section<'a>]);

impl<'a> Description<'a> {
    fn rows(&self, title: &str) -> &'a [Row<'a>] {
        self.0.iter().find(|section| section.title == title).map_or(&[], |section| &section.rows)
    }

    fn word(&self, title: &str) -> &'a str {
        self.rows(title).first().map_or("", |(_, words)| words[0])
    }

    /// The rows below a table's dashes.
    fn table(&self, title: &str) -> impl Iterator<Item = &'a Row<'a>> {
        self.rows(title).iter().skip_while(|(_, words)| !words[0].starts_with("--")).skip(1)
    }

    fn lacks(&self, what: &str) -> Fault {
        let end = self.0.last().map_or(0, |last| last.rows.last().map_or(last.line, |row| row.0));
        let name = quoted(self.word("Name"));
        (end, format!("node {name} lacks {what}: the text is cut off, or its pods could not be listed"))
    }

    fn objects(&self) -> Result<Vec<Value>, Fault> {
        let name = self.word("Name");
        let label = |(_, words): &Row| {
            let (key, value) = words[0].split_once('=').unwrap_or((words[0], ""));
            (key.to_owned(), Value::from(value))
        };
        let labels: Map<_, _> = self.rows("Labels").iter().map(label).collect();
        let taints = self.rows("Taints").iter().map(taint).collect::<Result<Vec<_>, _>>()?;
        let condition = |(_, words): &Row| json!({ "type": words[0], "status": words.get(1) });
        let conditions: Vec<_> = self.table("Conditions").map(condition).collect();
        let allocatable = amounts(self.rows("Allocatable").iter())?;
        let used = amounts(self.table(ALLOCATED))?;
        let mut objects = self.table(PODS).map(|row| pod(row, name)).collect::<Result<Vec<_>, _>>()?;
        if self.word(PODS).trim_start_matches('(').parse() != Ok(objects.len()) {
            return Err(self.lacks("pods"));
        }
        let is_totalled =
            |resource: &&String| ["cpu", "memory"].contains(&&***resource) || resource.contains('/');
        if let Some(resource) = allocatable.keys().filter(is_totalled).find(|name| !used.contains_key(*name))
        {
            return Err(self.lacks(&format!("the allocated {resource}")));
        }
        objects.push(json!({
            "kind": "Node",
            "metadata": { "name": name, "labels": labels },
            "spec": { "taints": taints, "unschedulable": self.word("Unschedulable") },
            "status": { "allocatable": allocatable, "conditions": conditions },
        }));
        // Pods show only CPU and memory. This record charges the node with the rest of its totals.
        objects.push(json!({ "kind": "YuniKornNode", "metadata": { "name": name }, "used": used }));
        Ok(objects)
    }
}

fn taint((line, words): &Row) -> Result<Value, Fault> {
    let malformed = || (*line, format!("{} is not a taint such as key=value:NoSchedule", quoted(words[0])));
    let (pair, effect) = words[0].rsplit_once(':').ok_or_else(malformed)?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    Ok(json!({ "key": key, "value": value, "effect": effect }))
}

fn amounts<'a>(rows: impl Iterator<Item = &'a Row<'a>>) -> Result<Map<String, Value>, Fault> {
    let amount = |(line, words): &Row| {
        let amount = words.get(1).copied().unwrap_or_default();
        quantity::millis(amount).map_err(|cause| (*line, cause))?;
        Ok((words[0].trim_end_matches(':').to_owned(), amount.into()))
    };
    rows.map(amount).collect()
}

fn pod((line, words): &Row, node: &str) -> Result<Value, Fault> {
    let [namespace, name, cpu, _, _, _, memory, _, ..] = words[..] else {
        return Err((*line, "a pod's row lacks its requests; the text may be cut off".into()));
    };
    quantity::millis(cpu).and(quantity::millis(memory)).map_err(|cause| (*line, cause))?;
    let container = json!({ "resources": { "requests": { "cpu": cpu, "memory": memory } } });
    Ok(json!({
        "kind": "Pod",
        "metadata": { "namespace": namespace, "name": name },
        "spec": { "nodeName": node, "containers": [container] },
        "status": { "phase": "Running" },
    }))
}
