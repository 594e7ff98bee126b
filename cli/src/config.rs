//! `--config FILE`: flags that are written down in YAML.
//!
//! Each setting becomes the flag of its name, so it is checked like one and every flag is a setting.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};

use crate::flags::read_text;
use crate::text::suggestion;

const FLAG: &str = "config";

type Settings = Map<String, Value>;

/// The command line with the settings of its `--config` file that it does not override.
pub(crate) fn expand(command: &Command, mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    // What is wrong with the command line itself is said once it is whole.
    let matches = command.clone().ignore_errors(true).try_get_matches_from(&arguments).unwrap_or_default();
    let Some((name, given)) = matches.subcommand() else { return Ok(arguments) };
    let Ok(Some(path)) = given.try_get_one::<PathBuf>(FLAG) else { return Ok(arguments) };
    let (file, text) = read_text(path)?;
    let mut command = command.clone();
    command.build();
    let flags = flags(&command, name, given, &text).context(file)?;
    let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    arguments.splice(end..end, flags.into_iter().map(OsString::from));
    Ok(arguments)
}

fn flags(root: &Command, name: &str, given: &ArgMatches, text: &str) -> Result<Vec<String>> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    let documents: Vec<Settings> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| anyhow!("{error}"))?;
    let (mut shared, mut own) = (Settings::new(), Settings::new());
    for (key, value) in documents.into_iter().flatten() {
        match (root.find_subcommand(&key), value) {
            (Some(_), Value::Null) => {}
            (Some(section), Value::Object(settings)) => {
                for (inner, value) in settings {
                    let long = long_name(&inner, settable(section)).with_context(|| key.clone())?;
                    own.extend((section.get_name() == name).then_some((long, value)));
                }
            }
            (_, value) => {
                drop(shared.insert(long_name(&key, root.get_subcommands().flat_map(settable))?, value))
            }
        }
    }
    shared.extend(own);

    let command = root.find_subcommand(name).context("there is no such command")?;
    let is_given = |arg: &Arg| given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let clash = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
    let typed: Vec<&Arg> = settable(command).filter(|arg| is_given(arg)).collect();
    let mut flags = Vec::new();
    for (long, value) in &shared {
        let Some(arg) = settable(command).find(|arg| arg.get_long() == Some(long)) else { continue };
        let spelt = spell(arg, long, value).with_context(|| long.clone())?;
        check(command, &spelt).with_context(|| long.clone())?;
        if !typed.iter().any(|&other| other == arg || clash(arg, other) || clash(other, arg)) {
            flags.extend(spelt);
        }
    }
    Ok(flags)
}

fn settable(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| arg.get_long().is_some_and(|long| ![FLAG, "help"].contains(&long)))
}

/// The flag that `key` names, as `max-moves`, `max_moves` or `maxMoves`.
fn long_name<'a>(key: &str, args: impl Iterator<Item = &'a Arg>) -> Result<String> {
    let letters = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    let names: Vec<&str> = args.filter_map(Arg::get_long).collect();
    let found = names.iter().find(|name| letters(name) == letters(key));
    found
        .map(|&name| name.to_owned())
        .ok_or_else(|| anyhow!("there is no setting {key}{}", suggestion(key, names.clone())))
}

fn spell(arg: &Arg, long: &str, value: &Value) -> Result<Vec<String>> {
    if value.is_null() {
        return Ok(Vec::new());
    }
    if !arg.get_action().takes_values() {
        return match &*scalar(value)?.to_lowercase() {
            "true" | "yes" | "on" => Ok(vec![format!("--{long}")]),
            "false" | "no" | "off" => Ok(Vec::new()),
            other => bail!("expected true or false, not {other}"),
        };
    }
    let values: Result<Vec<String>> = match (value, matches!(arg.get_action(), ArgAction::Append)) {
        (Value::Array(items), true) => items.iter().map(scalar).collect(),
        (Value::Object(pairs), true) => {
            pairs.iter().map(|(key, item)| Ok(format!("{key}={}", scalar(item)?))).collect()
        }
        _ => scalar(value).map(|one| vec![one]),
    };
    Ok(values?.iter().map(|value| format!("--{long}={value}")).collect())
}

fn scalar(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => bail!("expected one value, not {value}"),
    }
}

/// Lets the flag's own parser judge the values, so that a wrong one is blamed on the file.
fn check(command: &Command, flags: &[String]) -> Result<()> {
    match command.clone().no_binary_name(true).try_get_matches_from(flags) {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidValue | ErrorKind::ValueValidation) => {
            let text = error.to_string();
            let cause: Vec<&str> = text.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
            bail!("{}", cause.join(" ").trim_start_matches("error: "))
        }
        _ => Ok(()),
    }
}
