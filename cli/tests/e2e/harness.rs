//! A scratch folder with a copy of `examples/`, and the binary run inside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_stowage");
/// The example cluster with its three jobs: 10 pending pods, of which 9 fit.
pub(crate) const EXAMPLE: &str = "examples/cluster.yaml examples/jobs.yaml";

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        copy_folder(&repository().join("examples"), &sandbox.path("examples"));
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// `program` in the sandbox, with `stowage` on its path and no way to find a real cluster.
    pub(crate) fn program(&self, program: &str) -> Command {
        let own = Path::new(BINARY).parent().unwrap().to_owned();
        let others = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([own].into_iter().chain(std::env::split_paths(&others))).unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", path).env("HOME", self.0.path()).env("KUBECONFIG", self.path("no-kubeconfig"));
        command
    }

    /// Runs `stowage` with arguments that are split at spaces.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> Ran {
        Ran::of(self.program(BINARY).args(arguments.split_whitespace()).output().unwrap())
    }

    /// Runs a line of `sh`, for pipes and redirections.
    #[track_caller]
    pub(crate) fn shell(&self, line: &str) -> Ran {
        Ran::of(self.program("sh").args(["-c", line]).output().unwrap())
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            fs::write(target, fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn of(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let ran =
            Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) };
        assert!(!ran.stderr.contains("panicked"), "{ran:#?}");
        ran
    }

    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Either stream holds `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "`{text}` is not in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// The standard output of a run that succeeded.
    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.exits(0).stdout).unwrap()
    }
}

/// One field of every entry of a JSON array.
pub(crate) fn column<'a>(entries: &'a Value, field: &str) -> Vec<&'a str> {
    entries.as_array().unwrap().iter().map(|entry| entry[field].as_str().unwrap()).collect()
}

/// A Node as one JSON line. `allocatable` is the inside of an object.
pub(crate) fn node(name: &str, allocatable: &str) -> String {
    format!(
        r#"{{"apiVersion":"v1","kind":"Node","metadata":{{"name":"{name}"}},"status":{{"allocatable":{{{allocatable}}}}}}}"#
    ) + "\n"
}

/// A ReplicaSet's Pod as one JSON line, pending if `node` is empty.
pub(crate) fn pod(name: &str, node: &str, requests: &str) -> String {
    let owner = r#"[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"set","controller":true}]"#;
    let metadata = format!(r#"{{"name":"{name}","namespace":"default","ownerReferences":{owner}}}"#);
    let spec = format!(
        r#"{{"nodeName":"{node}","containers":[{{"name":"c","resources":{{"requests":{{{requests}}}}}}}]}}"#
    );
    format!(r#"{{"apiVersion":"v1","kind":"Pod","metadata":{metadata},"spec":{spec}}}"#) + "\n"
}
