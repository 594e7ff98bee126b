//! Tables of jobs with their times: the ITP, DLRM and openb traces, and one's own.

use std::collections::HashMap;
use std::sync::Arc;

use stowage_ingest::{Record, Sheet, parse_quantity};
use stowage_solver::model::{Amounts, Cluster, NodeLimit, Selector, Template};
use stowage_solver::simulation::{Job, JobKind, Trace};

use crate::error::{Error, Limit};

const SUBMITTED: &[&str] =
    &["submit", "submitted", "submit_time", "submission_time", "arrival", "arrival_time", "creation_time"];
const DURATION: &[&str] = &["duration", "runtime", "run_time"];
const END: &[&str] = &["end", "end_time", "deletion_time"];
const PODS: &[&str] = &["pods", "replicas"];
/// Each resource with its columns, and the unit of a bare number.
const AMOUNTS: [(&str, &[&str], &str); 5] = [
    (Amounts::CPU, &["cpu", "cpus", "num_cpu", "cpu_request"], ""),
    (Amounts::MEMORY, &["memory", "memory_gib", "mem", "memory_request"], "Gi"),
    (Amounts::GPU, &["gpu", "gpus", "num_gpu", "num_gpus", "gpu_request"], ""),
    (Amounts::STORAGE, &["disk", "disk_request"], "Gi"),
    ("rdma", &["rdma_request"], ""),
];
/// These count only where a node offers them, since few lists of nodes do.
const OPTIONAL: [&str; 2] = [Amounts::STORAGE, "rdma"];
const NAMESPACE: &str = "trace";
const MOST_SECONDS: f64 = 1e12;
const PODS_OF_A_JOB: Limit = Limit { what: "pods in one job", most: 100_000 };

fn sheet(text: &str) -> Option<Sheet<'_>> {
    let has = |titles: &[String], known: &[&str]| titles.iter().any(|title| known.contains(&title.as_str()));
    Sheet::find(text, |titles| has(titles, SUBMITTED) && (has(titles, DURATION) || has(titles, END)))
}

/// Whether a file that starts so is a trace.
pub fn is_trace(start: &str) -> bool {
    sheet(start).is_some()
}

/// Reads a trace for the cluster's nodes. The pods of an openb list must be among its pending ones.
pub fn read_trace(text: &str, cluster: &Cluster) -> Result<Trace, Error> {
    let sheet = sheet(text).ok_or_else(|| Error::new("a trace needs the columns submit and duration"))?;
    let is_openb = stowage_ingest::openb_list(text).is_some();
    if !is_openb && !AMOUNTS.iter().flat_map(|it| it.1).any(|title| sheet.position(title).is_some()) {
        return Err(Error::at(sheet.header_line(), "a trace needs a column cpu, memory or gpu"));
    }
    let pending: HashMap<&str, _> = cluster.pending().map(|pod| (&*cluster[pod].name, pod)).collect();
    let largest =
        AMOUNTS.map(|it| cluster.nodes.iter().map(|node| node.allocatable.get(it.0)).max().unwrap_or(0));
    let (mut trace, mut known) = (Trace::default(), HashMap::new());
    for record in sheet.rows() {
        let row = Row { sheet: &sheet, record: record? };
        Limit::PODS.check_at(row.record.line, trace.jobs.len() as u64 + 1)?;
        let mut kind = if is_openb {
            let pod = *pending
                .get(row.cell(&["name"]))
                .ok_or_else(|| row.error("the pod has no name of its own"))?;
            JobKind {
                template: cluster.template_of(pod).clone(),
                requests: cluster.shape_of(pod).requests.clone(),
                pods: 1,
            }
        } else {
            row.kind(largest)?
        };
        kind.template.namespace = NAMESPACE.into();
        let kind = *known.entry(kind).or_insert_with_key(|kind| {
            trace.kinds.push(kind.clone());
            trace.kinds.len() - 1
        });
        trace.jobs.push(row.job(kind)?);
    }
    if trace.jobs.is_empty() {
        return Err(Error::new("the trace has no jobs"));
    }
    trace.jobs.sort_by_key(|job| job.submitted);
    Ok(trace)
}

struct Row<'a> {
    sheet: &'a Sheet<'a>,
    record: Record,
}

impl Row<'_> {
    fn error(&self, cause: impl Into<String>) -> Error {
        Error::at(self.record.line, cause)
    }

    fn cell(&self, titles: &[&str]) -> &str {
        titles.iter().find_map(|title| self.sheet.position(title)).map_or("", |at| self.record.cell(at))
    }

    /// `None` if the cell is empty.
    fn number(&self, titles: &[&str]) -> Result<Option<u64>, Error> {
        let parse = |cell: &str| {
            let number =
                self.decimal(cell).parse::<f64>().ok().filter(|number| (0.0..=MOST_SECONDS).contains(number));
            let cause = || format!("{} must be a number from 0 to 10^12, not \"{cell:.40}\"", titles[0]);
            number.map(|number| number.round() as u64).ok_or_else(|| self.error(cause()))
        };
        Some(self.cell(titles)).filter(|cell| !cell.is_empty()).map(parse).transpose()
    }

    /// A comma before three digits might group thousands, so it stays and is refused.
    fn decimal(&self, cell: &str) -> String {
        match cell.split_once(',') {
            Some((whole, fraction)) if fraction.len() != 3 => format!("{whole}.{fraction}"),
            _ => cell.to_owned(),
        }
    }

    /// A job without a time of submission was there from the start.
    fn job(&self, kind: usize) -> Result<Job, Error> {
        if self.record.cells().skip(self.sheet.titles.len()).any(|cell| !cell.is_empty()) {
            return Err(self.error("there are more cells than titles"));
        }
        let submitted = self.number(SUBMITTED)?.unwrap_or(0);
        let began = self.number(&["scheduled_time", "start", "start_time"])?.unwrap_or(submitted);
        let span =
            |end: u64| end.checked_sub(began).ok_or_else(|| self.error("the job ends before it starts"));
        let duration = self.number(DURATION)?.map(Ok).or(self.number(END)?.map(span)).transpose()?;
        Ok(Job { kind, submitted, duration })
    }

    /// `largest` is the most of each resource that a node has.
    fn kind(&self, largest: [u64; AMOUNTS.len()]) -> Result<JobKind, Error> {
        let mut requests = Amounts::default();
        for (&(resource, titles, unit), most) in AMOUNTS.iter().zip(largest) {
            let cell = self.decimal(self.cell(titles));
            if cell.is_empty() || (most == 0 && OPTIONAL.contains(&resource)) {
                continue;
            }
            let bare = cell.parse::<f64>().ok();
            if resource == Amounts::GPU && bare.is_some_and(|gpus| gpus.fract() != 0.0) {
                return Err(self.error("gpu must be a whole number; an openb list can ask for shares"));
            }
            let amount =
                parse_quantity(resource, &format!("{cell}{}", if bare.is_some() { unit } else { "" }));
            requests.set(
                resource,
                amount.map_err(|_| {
                    self.error(format!("{} must be an amount, not \"{cell:.40}\"", titles[0]))
                })?,
            );
        }
        let pods = match self.number(PODS)? {
            Some(0) => return Err(self.error("pods must be at least 1")),
            Some(pods) => pods,
            None => split(&mut requests, largest[2]),
        };
        let pods = PODS_OF_A_JOB.check_at(self.record.line, pods)? as u32;
        let mut template = Template::default();
        let app = self.cell(&["app_name"]);
        if !app.is_empty() {
            template.labels.set("app", app);
        }
        if let Ok(most @ 1..) = self.cell(&["max_instance_per_node"]).parse::<u32>() {
            let mut limit = NodeLimit::default();
            (limit.selector, limit.most) = (Selector::equals("app", app), most);
            Arc::make_mut(&mut template.spec).node_limits.push(limit);
        }
        Ok(JobKind { template, requests, pods })
    }
}

/// Makes a job that is larger than any node the fewest equal pods, and says how many.
fn split(requests: &mut Amounts, most_gpus: u64) -> u64 {
    let gpus = requests.get(Amounts::GPU);
    let each = (1..=most_gpus.min(gpus).min(1024)).rev().find(|&each| gpus.is_multiple_of(each));
    let pods = each.filter(|_| gpus > most_gpus).map_or(1, |each| gpus / each);
    *requests = requests.iter().map(|(resource, amount)| (resource, amount.div_ceil(pods))).collect();
    pods
}
