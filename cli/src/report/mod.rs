//! One self-contained HTML file for the person who must approve a plan.
//!
//! It starts with the terminal's summary, with every list whole. What else grows with the cluster
//! travels as JSON, and `report.js` draws only as much of it as is in view.

mod data;
mod gpus;
mod loads;
pub(crate) mod markup;
mod sections;
pub(crate) mod shell;
mod standing;

use std::io::{self, Write};

use maud::html;

pub(crate) use self::standing::standing;
use crate::summary::Review;
use crate::text::Page;
use crate::wording::Finding;

pub(crate) fn write_plan(out: &mut dyn Write, review: &Review, findings: &[Finding]) -> io::Result<()> {
    let loads = loads::Loads::new(review.cluster, review.plan, &review.added());
    let mut summary = review.write_on(Page::whole());
    gpus::free(&mut summary, review.cluster, &loads);
    let body = html! {
        (sections::body(review, &summary, findings, &loads))
        (shell::data("data", &data::Data::new(review, &loads))?)
    };
    let page = shell::page("stowage plan", include_str!("report.css"), body, include_str!("report.js"));
    out.write_all(page.0.as_bytes())
}

/// A page that holds nothing but a summary.
pub(crate) fn write_summary(out: &mut dyn Write, title: &str, summary: &Page) -> io::Result<()> {
    let body = html! { main { (markup::lead(summary, html! {})) (markup::sections(summary)) } };
    out.write_all(shell::page(title, "", body, "").0.as_bytes())
}
