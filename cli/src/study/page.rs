//! What a sweep found, for the terminal, as one self-contained HTML file, and as SVG.

use maud::{Markup, PreEscaped, html};

use super::{Grid, chart};
use crate::report::shell;
use crate::text::{Page, number, printable};

/// The summary lists each run up to the first number, and the page up to the second.
const FEW_RUNS: usize = 30;
const MOST_RUNS_LISTED: usize = 5000;
const LEGEND_LINE: usize = 22;

pub(crate) struct Findings {
    pub(crate) title: &'static str,
    pub(crate) headline: String,
    pub(crate) is_good: bool,
    /// Sentences that follow the totals.
    pub(crate) remarks: Vec<String>,
    /// How the page's totals are to be read.
    pub(crate) method: &'static str,
    /// One for each line of the totals, and each series of the figures.
    pub(crate) labels: Vec<String>,
    pub(crate) totals: Grid,
    pub(crate) runs: Grid,
    pub(crate) figures: Vec<Figure>,
}

pub(crate) struct Figure {
    /// As `--chart` takes it.
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) hint: &'static str,
    pub(crate) chart: Markup,
}

impl Findings {
    pub(super) fn summary(&self) -> Page {
        let mut page = Page::default();
        page.headline(self.is_good, &self.headline);
        if (self.labels.len() + 1..=FEW_RUNS).contains(&self.runs.lines.len()) {
            page.table(self.runs.table());
        }
        page.table(self.totals.table());
        self.remarks.first().inspect(|_| page.gap());
        self.remarks.iter().for_each(|remark| page.line(remark));
        page
    }

    pub(super) fn html(&self) -> Markup {
        let all = self.runs.lines.len();
        let body = html! {
            main {
                h1 { (self.title) }
                p { (self.headline) "." }
                @for remark in &self.remarks { p { (printable(remark)) } }
                section {
                    h2 { "Totals" }
                    (self.totals.html(|at| html! { svg width="64" height="20" aria-hidden="true" { (chart::key(at, &self.labels[at])) } }))
                    p.faint { (self.method) }
                }
                div.charts {
                    @for figure in &self.figures {
                        section {
                            h2 { (figure.title) }
                            p.faint { (figure.hint) }
                            svg.chart viewBox=(format!("0 0 {} {}", chart::SIZE.0, chart::SIZE.1)) role="img" aria-label=(figure.title) { (figure.chart) }
                        }
                    }
                }
                section {
                    details {
                        summary {
                            "Every run"
                            @if all > MOST_RUNS_LISTED { " (the first " (number(MOST_RUNS_LISTED)) "; the CSV has all)" }
                        }
                        (self.runs.first(MOST_RUNS_LISTED).html(|_| html! {}))
                    }
                }
            }
        };
        shell::page(self.title, include_str!("page.css"), body, "")
    }

    /// One figure with its legend, in colours that any program can show. The error lists the names there are.
    pub(super) fn svg(&self, name: Option<&str>) -> Result<Markup, String> {
        let figure = self.figures.iter().find(|figure| name.is_none_or(|name| name == figure.name));
        let figure =
            figure.ok_or_else(|| self.figures.iter().map(|it| it.name).collect::<Vec<_>>().join(", "))?;
        let (width, top) = (chart::SIZE.0, chart::SIZE.1 as usize);
        let height = top + LEGEND_LINE * self.labels.len() + 8;
        Ok(html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox=(format!("0 0 {width} {height}")) {
                title { (figure.title) }
                style { (PreEscaped(include_str!("figure.css"))) }
                rect width="100%" height="100%" fill="#fff" {}
                (figure.chart)
                @for (at, label) in self.labels.iter().enumerate() {
                    g transform=(format!("translate(56 {})", top + LEGEND_LINE * at + 4)) {
                        (chart::key(at, label))
                        text.start x="72" y="14" { (printable(label)) }
                    }
                }
            }
        })
    }
}
