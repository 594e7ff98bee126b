//! One self-contained HTML file for the person who must approve a plan.
//!
//! Figures and reasons are plain markup. What grows with the cluster travels as JSON, and `report.js`
//! draws only as much of it as is in view.

mod data;
mod loads;
mod sections;
pub(crate) mod shell;

use std::io::{self, Write};

use stowage_ingest::plan::Document;
use stowage_solver::Plan;
use stowage_solver::model::Cluster;

use crate::wording::Finding;

pub(crate) struct Report<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) document: &'a Document,
    /// The document's steps whose names the cluster knows.
    pub(crate) plan: &'a Plan,
    pub(crate) findings: &'a [Finding],
}

impl Report<'_> {
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let loads = loads::Loads::new(self.cluster, self.plan);
        let body = maud::html! {
            (sections::body(self, &loads))
            (shell::data("data", &data::Data::new(self, &loads))?)
        };
        let page = shell::page("stowage plan", include_str!("report.css"), body, include_str!("report.js"));
        out.write_all(page.0.as_bytes())
    }
}
