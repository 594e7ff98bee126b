//! What `apply` will do, and what it did.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use stowage_live::{Action, Reason, Record, Report, State, Step};
use stowage_solver::model::Text;

use crate::text::{Page, Table, count, csv_row, number, sentence, some_of};

const MOST_ROWS: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Account {
    server: String,
    /// Nothing was changed.
    dry_run: bool,
    /// Every step was taken or, in a dry run, could be.
    pub(super) complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tainted_nodes: Vec<Text>,
    /// Nodes that the plan frees, and that are still in use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_freed: Vec<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<Record>,
    steps: Vec<Row>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    action: &'static str,
    namespace: Text,
    pod: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    planned_as: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wave: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    landed: Option<Text>,
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

/// Each action's name, and its past tense.
const ACTIONS: [(&str, &str); 4] =
    [("evict", "evicted"), ("move", "moved"), ("bind", "bound"), ("steer", "steered")];

impl Row {
    fn of(step: &Step) -> Self {
        let (state, reason) = match &step.state {
            State::Done => ("done", None),
            State::AlreadyDone => ("already-done", None),
            State::Skipped(reason) => ("skipped", Some(reason)),
            State::Waiting => ("waiting", None),
            State::Ready => ("ready", None),
        };
        Self {
            action: match step.action {
                Action::Evict => "evict",
                Action::Move => "move",
                Action::Steer => "steer",
                Action::Bind => "bind",
            },
            namespace: step.namespace.clone(),
            pod: step.pod.clone(),
            planned_as: step.planned_as.clone(),
            from: step.from.clone(),
            to: step.to.clone(),
            wave: (step.wave > 0).then_some(step.wave),
            landed: step.landed.clone(),
            state,
            code: reason.map(code),
            reason: reason.map(Reason::to_string),
        }
    }

    fn name(&self) -> String {
        format!("{}/{}", self.namespace, self.pod)
    }
}

fn code(reason: &Reason) -> &'static str {
    match reason {
        Reason::Gone => "gone",
        Reason::Recreated => "recreated",
        Reason::NotCreated => "not-created",
        Reason::Elsewhere(_) => "elsewhere",
        Reason::UnknownNode(_) | Reason::NotAdded(_) => "unknown-node",
        Reason::Invalid(_) => "invalid",
        Reason::NeedsScheduler(_) => "needs-scheduler",
        Reason::OtherScheduler(_) => "other-scheduler",
        Reason::NotBound(_) => "not-bound",
        Reason::Unsettled(_) => "service-unsettled",
        Reason::OnlyReplica(_) => "only-replica",
        Reason::NotSteerable => "not-steerable",
        Reason::Undone(_) => "undone",
        Reason::NotReady(_) => "not-ready",
        Reason::NodeKept(_) => "node-kept",
        Reason::Gang => "gang",
        Reason::Pointless => "pointless",
        Reason::Budget(_) => "disruption-budget",
        Reason::Refused(_) => "refused",
        Reason::Unanswered(_) => "unanswered",
        Reason::NoReplacement(_) => "no-replacement",
        Reason::NotReached => "not-reached",
    }
}

fn text(name: &Option<Text>) -> &str {
    name.as_deref().unwrap_or_default()
}

impl Account {
    pub(super) fn preview(server: &str, steps: &[Step]) -> Self {
        Self {
            server: server.to_owned(),
            dry_run: true,
            complete: steps.iter().all(|step| step.is_open() || step.is_done()),
            stopped: None,
            tainted_nodes: Vec::new(),
            not_freed: Vec::new(),
            record: None,
            steps: steps.iter().map(Row::of).collect(),
        }
    }

    pub(super) fn declined(self) -> Self {
        Self {
            complete: false,
            stopped: Some("not confirmed; --yes skips the question".into()),
            steps: Vec::new(),
            ..self
        }
    }

    pub(super) fn outcome(server: &str, report: Report) -> Self {
        let preview = Self::preview(server, &report.steps);
        Self {
            dry_run: false,
            complete: report.is_complete(),
            stopped: report.stopped,
            tainted_nodes: report.tainted,
            not_freed: report.not_freed,
            record: report.record,
            ..preview
        }
    }

    pub(super) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        csv_row(
            out,
            [
                "action",
                "namespace",
                "pod",
                "planned_as",
                "from",
                "to",
                "wave",
                "landed",
                "state",
                "code",
                "reason",
            ],
        )?;
        self.steps.iter().try_for_each(|row| {
            let wave = row.wave.map(|wave| wave.to_string()).unwrap_or_default();
            let (code, reason) = (row.code.unwrap_or_default(), row.reason.as_deref().unwrap_or_default());
            let (planned_as, from, to, landed) =
                (text(&row.planned_as), text(&row.from), text(&row.to), text(&row.landed));
            csv_row(
                out,
                [
                    row.action,
                    &row.namespace,
                    &row.pod,
                    planned_as,
                    from,
                    to,
                    &wave,
                    landed,
                    row.state,
                    code,
                    reason,
                ],
            )
        })
    }

    fn in_state<'a>(&'a self, state: &'a str) -> impl Iterator<Item = &'a Row> {
        self.steps.iter().filter(move |row| row.state == state)
    }

    pub(super) fn page(&self) -> Page {
        let mut page = Page::default();
        page.headline(self.complete, self.headline());
        if let Some(why) = &self.stopped {
            page.line(format!("Stopped: {why}."));
        }
        if !self.tainted_nodes.is_empty() {
            let nodes = some_of(&self.tainted_nodes, MOST_ROWS);
            page.line(format!(
                "The taint stowage/moving may still be on {nodes}; the next apply removes it."
            ));
        }
        if !self.not_freed.is_empty() {
            page.line(format!("Not freed: {}.", some_of(&self.not_freed, MOST_ROWS)));
        }
        let ahead: Vec<&Row> = self.in_state("ready").chain(self.in_state("waiting")).collect();
        list(&mut page, "To do", &["Step", "Pod", "From", "To"], &ahead, |row| {
            let wave = row.wave.map(|wave| format!(" (wave {wave})")).unwrap_or_default();
            vec![format!("{}{wave}", row.action), row.name(), text(&row.from).into(), text(&row.to).into()]
        });
        let astray: Vec<&Row> =
            self.steps.iter().filter(|row| row.landed.is_some() && row.landed != row.to).collect();
        list(
            &mut page,
            "Landed on another node than planned",
            &["Pod", "Planned", "Landed"],
            &astray,
            |row| vec![row.name(), text(&row.to).into(), text(&row.landed).into()],
        );
        self.list_skipped(&mut page);
        page
    }

    pub(super) fn last_line(&self) -> Option<String> {
        let record = self.record.as_ref()?;
        let saving = record.saving.zip(record.saving_promised);
        Some(format!(
            "{}: moved {} of {} ({} to the planned node), freed {} of {} promised, nodes in use {} from {}{}",
            if record.complete { "complete" } else { "incomplete" },
            record.moved,
            count(record.planned_moves, "pod"),
            record.landed_as_planned,
            record.nodes_freed,
            count(record.nodes_promised, "node"),
            record.nodes_used,
            record.nodes_used_before,
            saving
                .map(|(saved, promised)| format!(", saved {saved} of {promised} promised"))
                .unwrap_or_default(),
        ))
    }

    fn headline(&self) -> String {
        let taken = if self.dry_run { "ready" } else { "done" };
        let mut parts = Vec::new();
        for (action, past) in ACTIONS {
            let pods = self.in_state(taken).filter(|row| row.action == action).count();
            let verb = if self.dry_run { format!("would {action}") } else { past.to_owned() };
            parts.extend((pods > 0).then(|| format!("{verb} {}", count(pods, "pod"))));
        }
        if parts.is_empty() {
            parts.push(
                if self.dry_run && self.stopped.is_none() {
                    "nothing to do now"
                } else {
                    "nothing was changed"
                }
                .into(),
            );
        }
        let others = [
            ("waiting", "waiting for pods to be created"),
            ("already-done", "already done"),
            ("skipped", "skipped"),
        ];
        for (state, words) in others {
            let steps = self.in_state(state).count();
            parts.extend((steps > 0).then(|| format!("{} {words}", count(steps, "step"))));
        }
        sentence(&format!("on {}: {}", self.server, parts.join(", ")))
    }

    /// Each cause gets one line, with the reason of its first pod.
    fn list_skipped(&self, page: &mut Page) {
        let mut causes: BTreeMap<_, Vec<&Row>> = BTreeMap::new();
        let few = self.in_state("skipped").count() <= MOST_ROWS;
        for row in self.in_state("skipped") {
            causes.entry((row.code, row.reason.as_ref().filter(|_| few))).or_default().push(row);
        }
        if !causes.is_empty() {
            page.heading("Skipped");
        }
        for rows in causes.values() {
            let (names, reason) =
                (some_of(rows.iter().map(|row| row.name()), 3), rows[0].reason.as_deref().unwrap_or(""));
            let first = if rows.iter().all(|row| row.reason == rows[0].reason) {
                ""
            } else {
                " (the first's reason)"
            };
            page.line(format!("  {names}: {reason}{first}"));
        }
    }
}

fn list(page: &mut Page, title: &str, columns: &[&str], rows: &[&Row], cells: impl Fn(&Row) -> Vec<String>) {
    if rows.is_empty() {
        return;
    }
    page.heading(title);
    let mut table = Table::new(columns);
    rows.iter().take(MOST_ROWS).for_each(|row| table.row(cells(row)));
    page.table(table);
    if rows.len() > MOST_ROWS {
        page.line(format!("  and {} more; --format csv lists every step", number(rows.len() - MOST_ROWS)));
    }
}
