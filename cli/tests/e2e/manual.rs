//! Runs every `console` block of the README and docs/, and compares the output that it shows.
//!
//! A page's commands share one folder. `...` stands for any number of lines, and the digits that end a
//! name (`cpu-3`) are not compared, since equal nodes are the packer's choice. `BLESS=1 cargo test manual`
//! rewrites the output that differs.
#![cfg(unix)]

use std::fs;
use std::path::PathBuf;

use crate::harness::{Sandbox, repository};

const PROMPT: &str = "$ ";
const ANY_LINES: &str = "...";

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|end| end == "md"))
        .chain([repository().join("README.md")])
        .collect()
}

/// The words of a line, without the digits that end a name.
fn words(line: &str) -> Vec<&str> {
    let unnumbered = |word| match str::rsplit_once(word, '-') {
        Some((name, end)) if end.starts_with(|first: char| first.is_ascii_digit()) => name,
        _ => word,
    };
    line.split_whitespace().map(unnumbered).collect()
}

fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([first, rest @ ..], _) if first.trim() == ANY_LINES => {
            (0..=printed.len()).any(|skip| matches(rest, &printed[skip..]))
        }
        ([first, rest @ ..], [line, more @ ..]) => words(first) == words(line) && matches(rest, more),
        _ => shown.is_empty() && printed.is_empty(),
    }
}

/// The page with what its commands print now, and how many commands it has.
fn rerun(page: &str) -> (String, usize) {
    let sandbox = Sandbox::new();
    let (mut lines, mut fresh, mut commands, mut in_console) =
        (page.lines().peekable(), String::new(), 0, false);
    while let Some(line) = lines.next() {
        fresh.extend([line, "\n"]);
        in_console = line == "```console" || (in_console && line != "```");
        let Some(command) = line.strip_prefix(PROMPT).filter(|_| in_console) else { continue };
        let is_output = |line: &&str| !line.starts_with(PROMPT) && *line != "```";
        let shown: Vec<&str> = std::iter::from_fn(|| lines.next_if(is_output)).collect();
        let command = command.replace("cargo run --release --", "stowage");
        let ran = sandbox.shell(&format!("exec 2>&1; {command}"));
        assert!(
            matches!(ran.status, Some(0 | 3)) || shown.concat().contains("error"),
            "{command}\n{}",
            ran.stdout
        );
        let printed: Vec<&str> = ran.stdout.lines().collect();
        let kept = if matches(&shown, &printed) { shown } else { printed };
        fresh.extend(kept.iter().flat_map(|line| [*line, "\n"]));
        commands += 1;
    }
    (fresh, commands)
}

#[test]
fn the_manual_shows_what_its_commands_print() {
    let mut commands = 0;
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let (fresh, ran) = rerun(&page);
        commands += ran;
        let Some((old, new)) = page.lines().zip(fresh.lines()).find(|(old, new)| old != new) else {
            continue;
        };
        let blessed = std::env::var_os("BLESS").is_some();
        assert!(
            blessed,
            "{} shows\n{old}\nwhere the command prints\n{new}\nBLESS=1 rewrites it",
            path.display()
        );
        fs::write(path, fresh).unwrap();
    }
    assert!(commands >= 10, "only {commands} commands were found");
}

#[test]
fn links_between_pages_lead_somewhere() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains(':')) {
            assert!(path.with_file_name(target).exists(), "{} links to {target}", path.display());
        }
    }
}
