//! The modules import one another in one direction only.

use std::path::Path;

/// Each may import from those before it.
const LAYERS: &str = "model parallel gpus rule fault error validate options budget explanation outcome tables forms rules \
    problem state flavors relax goals order bounds dense ilp placer pack moves verify explain warnings conclude solve \
    rebalance survival expansion capacity heuristics planner simulation internals";

fn sources(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) if path.ends_with("tests.rs") => String::new(),
        Err(_) => std::fs::read_to_string(path.with_extension("rs"))
            .unwrap()
            .split("#[cfg(test)]\nmod")
            .next()
            .unwrap()
            .into(),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

#[test]
fn each_module_imports_only_from_those_below_it() {
    let (root, layers) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::from_iter(words(LAYERS)));
    let front = include_str!("../lib.rs");
    let exports: Vec<Vec<&str>> = front
        .split("pub use ")
        .skip(1)
        .map(|rest| words(rest.split(';').next().unwrap()).collect())
        .collect();
    let layer_of = |name: &str| {
        let module = exports.iter().find(|names| names.contains(&name)).map_or(name, |names| names[0]);
        layers.iter().position(|&layer| layer == module).unwrap_or_else(|| panic!("{name} is in no layer"))
    };
    for module in front
        .lines()
        .filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'))
        .filter(|&it| it != "tests")
    {
        let code: String =
            sources(&root.join(module)).lines().filter(|line| !line.trim().starts_with("//")).collect();
        for rest in code.split("crate::").skip(1) {
            let names: Vec<&str> = match rest.strip_prefix('{') {
                Some(list) => words(list.split('}').next().unwrap()).collect(),
                None => words(rest).take(1).collect(),
            };
            names
                .into_iter()
                .for_each(|name| assert!(layer_of(name) <= layer_of(module), "{module} imports {name}"));
        }
    }
}
