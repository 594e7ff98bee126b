//! Asks a shell command for an answer.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

const POLL: Duration = Duration::from_millis(1);

/// Stops the command if it prints `most` bytes, or is still running at the deadline.
pub(crate) fn ask(command: &str, question: String, most: usize, deadline: Option<Instant>) -> Result<String> {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut program = Command::new(shell);
    program.args([flag, command]).stdin(Stdio::piped()).stdout(Stdio::piped());
    // In a group of its own, what it starts can be stopped with it. It then misses Ctrl-C, but not for long.
    #[cfg(unix)]
    if deadline.is_some() {
        std::os::unix::process::CommandExt::process_group(&mut program, 0);
    }
    let mut child = program.spawn().context("cannot start it")?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("cannot reach it")?;
    let (sender, replies) = mpsc::channel();
    // A command need not read its input, so a failure to write it says nothing.
    std::thread::Builder::new().spawn(move || writeln!(input, "{question}"))?;
    std::thread::Builder::new().spawn(move || {
        let mut reply = Vec::new();
        sender.send(output.take(most as u64).read_to_end(&mut reply).map(|_| reply))
    })?;
    let left = || deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
    let reply = replies.recv_timeout(left()).ok().transpose()?;
    let is_whole = reply.as_ref().is_some_and(|reply| reply.len() < most);
    while is_whole && deadline.is_some() && !left().is_zero() && child.try_wait()?.is_none() {
        std::thread::sleep(POLL);
    }
    if !is_whole || (deadline.is_some() && child.try_wait()?.is_none()) {
        stop(&mut child, deadline.is_some());
        ensure!(is_whole || reply.is_none(), "it printed far more than a bin for each item");
        bail!("it was stopped at the time limit");
    }
    let status = child.wait()?;
    ensure!(status.success(), "it failed ({status})");
    Ok(String::from_utf8_lossy(&reply.unwrap_or_default()).into_owned())
}

fn stop(child: &mut Child, #[cfg_attr(not(unix), expect(unused_variables))] has_group: bool) {
    #[cfg(unix)]
    if has_group {
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(child),
            rustix::process::Signal::KILL,
        );
    }
    let _ = child.kill();
    let _ = child.wait();
}
