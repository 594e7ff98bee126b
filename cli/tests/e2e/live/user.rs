//! Runs `stowage` with a kubeconfig of the test's own, and with no way to find another.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::objects::list;

/// Long enough for a machine that is very busy; only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(300);

#[track_caller]
pub(super) fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub(super) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

pub(super) struct User {
    home: TempDir,
}

impl User {
    pub(super) fn new(cluster: &Value, credentials: &Value) -> Self {
        let user = Self { home: TempDir::new().unwrap() };
        let config = json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": credentials}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        user.save("kubeconfig", &config);
        user
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub(super) fn save(&self, name: &str, value: &Value) {
        fs::write(self.path(name), value.to_string()).unwrap();
    }

    pub(super) fn load(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    pub(super) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("HOME", self.home.path()).env("KUBECONFIG", self.path("kubeconfig"));
        command.current_dir(self.home.path());
        command
    }

    /// `arguments` are separated by spaces.
    pub(super) fn start(&self, arguments: &str) -> Process {
        Process::spawn(self.command(env!("CARGO_BIN_EXE_stowage")).args(arguments.split(' ')))
    }

    #[track_caller]
    pub(super) fn run(&self, arguments: &str, status: i32) -> Process {
        self.start(arguments).exits_with(status)
    }

    /// Applies a plan without asking, and returns each step's code, or else its state.
    #[track_caller]
    pub(super) fn apply(&self, plan: &Value, status: i32) -> Vec<String> {
        self.save("plan.json", plan);
        self.run("apply plan.json --yes --format json", status).fates()
    }
}

/// Killed when dropped.
pub(super) struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub(super) fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let file = |temporary: &NamedTempFile| File::create(temporary.path()).unwrap();
        let child =
            command.stdin(Stdio::piped()).stdout(file(&stdout)).stderr(file(&stderr)).spawn().unwrap();
        Self { child, stdout, stderr }
    }

    pub(super) fn answering(mut self, answer: &str) -> Self {
        self.child.stdin.as_mut().unwrap().write_all(answer.as_bytes()).unwrap();
        self
    }

    pub(super) fn status(&mut self) -> Option<i32> {
        drop(self.child.stdin.take());
        eventually("the process to exit", || self.child.try_wait().unwrap()).code()
    }

    #[track_caller]
    pub(super) fn exits_with(mut self, expected: i32) -> Self {
        assert_eq!(self.status(), Some(expected));
        self
    }

    pub(super) fn terminate(self) -> Self {
        let sent =
            Command::new("sh").args(["-c", "kill -TERM \"$0\"", &self.child.id().to_string()]).status();
        assert!(sent.unwrap().success());
        self
    }

    pub(super) fn stdout(&self) -> String {
        fs::read_to_string(self.stdout.path()).unwrap()
    }

    pub(super) fn stderr(&self) -> String {
        fs::read_to_string(self.stderr.path()).unwrap()
    }

    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout()).unwrap()
    }

    pub(super) fn fates(&self) -> Vec<String> {
        let fate = |step: &Value| step["code"].as_str().or(step["state"].as_str()).unwrap().to_owned();
        list(&self.json()["steps"]).iter().map(fate).collect()
    }

    /// Checks that either stream has `words`.
    #[track_caller]
    pub(super) fn said(self, words: &str) -> Self {
        assert!(self.stdout().contains(words) || self.stderr().contains(words), "it did not say {words:?}");
        self
    }

    #[track_caller]
    pub(super) fn says(&self, words: &str) {
        until(words, || self.stderr().contains(words));
    }

    /// Asks the endpoints of `stowage run`.
    pub(super) fn http(&self, path: &str) -> String {
        let address = eventually("its address", || {
            Some(self.stderr().split_once("/metrics on http://")?.1.split_once('\n')?.0.to_owned())
        });
        let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    pub(super) fn metric(&self, name: &str) -> f64 {
        let prefix = format!("stowage_{name} ");
        self.http("/metrics").lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let start = |text: String| text.chars().take(4000).collect::<String>();
            eprintln!("--- stdout\n{}\n--- stderr\n{}", start(self.stdout()), start(self.stderr()));
        }
    }
}
