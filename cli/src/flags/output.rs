//! `-o` and `--format`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use crate::exit::usage;
use crate::output::Destination;
use crate::text::Page;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// A summary for people
    Table,
    Json,
    Yaml,
    Csv,
    /// A v1 List of Binding (plan only)
    Bindings,
    /// The report (plan, rebalance, survive, bench and simulate only)
    Html,
    /// The totals (bench and simulate only)
    Markdown,
    /// The same
    Latex,
    /// A chart (bench and simulate only)
    Svg,
}

impl Format {
    /// What every command that answers a question can write.
    pub(crate) const COMMON: &[Self] = &[Self::Table, Self::Json, Self::Yaml, Self::Csv];

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn extension(self) -> Option<String> {
        match self {
            Self::Table | Self::Bindings => None,
            Self::Markdown => Some("md".into()),
            Self::Latex => Some("tex".into()),
            _ => Some(self.name()),
        }
    }

    fn of_file(path: &Path, formats: &[Self]) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(match &*extension {
            "yaml" | "yml" => Self::Yaml,
            "csv" => Self::Csv,
            "txt" => Self::Table,
            "html" | "htm" => Self::Html,
            "md" | "markdown" => Self::Markdown,
            "tex" => Self::Latex,
            "svg" => Self::Svg,
            "gz" | "zst" | "zip" | "xlsx" | "xls" | "ods" | "docx" | "parquet" | "pdf" | "png" | "jpg"
            | "jpeg" | "eps" => {
                let offered =
                    formats.iter().filter_map(|format| format.extension()).collect::<Vec<_>>().join(", .");
                return Err(usage(format!("results cannot be written as .{extension}; use .{offered}")));
            }
            _ => Self::Json,
        })
    }
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputFlags {
    /// Write the result there, atomically, in the format of its extension; the summary still shows
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the result [default: table]
    #[arg(long)]
    format: Option<Format>,
}

impl OutputFlags {
    /// Checks the flags against the formats that a command has and the files that it reads.
    pub(crate) fn open<'a>(
        &self,
        formats: &[Format],
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Output> {
        // kubectl users type `-o json`, and do not mean a file of that name.
        let word = self.output.as_ref().and_then(|path| path.to_str()).unwrap_or_default();
        if ["wide", "name"].contains(&word) {
            return Err(usage(format!(
                "-o takes a file or a format; for a file of that name, write ./{word}"
            )));
        }
        let habit = Format::from_str(word, false).ok();
        let path = self.output.as_deref().filter(|_| habit.is_none());
        let format = match self.format.or(habit) {
            Some(format) => format,
            None => path.map_or(Ok(Format::Table), |path| Format::of_file(path, formats))?,
        };
        if !formats.contains(&format) {
            let offered: Vec<String> = formats.iter().map(|format| format.name()).collect();
            return Err(usage(format!("this command writes {}, not {}", offered.join(", "), format.name())));
        }
        let destination = Destination::new(path)?;
        destination.spare(inputs)?;
        Ok(Output { format, destination, named: path.is_some() })
    }
}

#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) format: Format,
    destination: Destination,
    /// `-o` was given.
    named: bool,
}

impl Output {
    /// The file that the result replaces, if it goes to one.
    pub(crate) fn file(&self) -> Option<&Path> {
        if let Destination::File(path) = &self.destination { Some(path) } else { None }
    }

    /// Writes the result, unless the summary is the result. Call it before [`Output::summary`].
    pub(crate) fn result(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.format == Format::Table { Ok(()) } else { self.destination.write(content) }
    }

    /// Writes `data` as JSON or YAML, or calls `csv`.
    pub(crate) fn data(
        &self,
        data: &impl Serialize,
        csv: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.result(|mut out| match self.format {
            Format::Csv => csv(out),
            Format::Yaml => serde_saphyr::to_io_writer(&mut out, data).map_err(|error| match error {
                serde_saphyr::SerializeError::IO { error } => error,
                other => io::Error::other(other.to_string()),
            }),
            _ => {
                serde_json::to_writer_pretty(&mut *out, data)?;
                writeln!(out)
            }
        })
    }

    /// Shows the summary, if there is a place for it; `page` is not called otherwise.
    pub(crate) fn summary(&self, page: impl FnOnce() -> Page) -> Result<()> {
        let is_result = self.format == Format::Table;
        match &self.destination {
            Destination::Stdout if is_result => Self::print(&page()),
            Destination::Stdout if self.named => {
                let coloured = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
                let _ = page().write(&mut io::stderr(), coloured);
                Ok(())
            }
            Destination::Stdout => Ok(()),
            file => {
                let page = page();
                if is_result {
                    file.write(|out| page.write(out, false))?;
                }
                Self::print(&page)
            }
        }
    }

    /// Prints a page on standard output, in colour if that is a terminal and `NO_COLOR` is not set.
    pub(crate) fn print(page: &Page) -> Result<()> {
        let coloured =
            AutoStream::choice(&io::stdout()) != ColorChoice::Never && crate::host::current().is_none();
        Destination::Stdout.write(|out| page.write(out, coloured))
    }
}
