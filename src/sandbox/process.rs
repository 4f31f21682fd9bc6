//! Watching one process tree from start to end.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::time::{interval_at, sleep, timeout};

use super::{Command, Excerpt, Exit, Finished, Limit, Stream, usage};
use crate::config::Limits;

/// The shell that starts every command. Its first byte of output tells a sandbox that failed to
/// start from a command that failed. In the sandbox it is process 1, so by the time it is reported
/// dead, the kernel has ended everything that the command left behind.
pub const SUPERVISOR: [&str; 4] = ["/bin/sh", "-c", r#"printf .; "$@"; exit $?"#, "mini-ork"];

const USAGE_INTERVAL: Duration = Duration::from_millis(200);
/// How long the pipes may stay open after the end, held by a process that escaped its group.
const LINGER: Duration = Duration::from_millis(500);
const CHUNK_BYTES: usize = 64 << 10;

/// A process that has been started, with all that it starts in turn.
pub struct Running {
    child: Child,
    group: Group,
    started: Instant,
    is_supervised: bool,
}

/// Starts `command` on the host, at the cost of one spawn.
pub fn start_bare(
    command: &Command,
    dir: &Path,
    variables: &BTreeMap<String, String>,
) -> Result<Running> {
    let launch = |program: &Path| {
        let mut launch = tokio::process::Command::new(program);
        launch.current_dir(dir).env_clear().envs(variables);
        prepare(&mut launch, command);
        launch
    };
    let started = Instant::now();
    let direct = command.argv.split_first().and_then(|(name, arguments)| {
        let program = locate(name, dir, variables.get("PATH")?)?;
        launch(&program).arg0(name).args(arguments).spawn().ok()
    });
    let is_supervised = direct.is_none();
    // The shell knows what to do with the rest: builtins, plain scripts and missing programs.
    let through_shell =
        || launch(SUPERVISOR[0].as_ref()).args(&SUPERVISOR[1..]).args(&command.argv).spawn();
    let child = direct.map_or_else(through_shell, Ok).context("cannot start a process")?;
    Ok(Running { group: Group::of(&child, None)?, child, started, is_supervised })
}

/// Left to search a changed `PATH` itself, the standard library would fork this whole process.
fn locate(name: &str, dir: &Path, search_path: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(dir.join(name));
    }
    let mut candidates = std::env::split_paths(search_path).map(|entry| dir.join(entry).join(name));
    candidates.find(|file| file.is_file())
}

/// Spawns from a thread that lives as long as the [`Group`]: `--die-with-parent` watches the
/// spawning thread, not the process, and the runtime retires its own threads at will.
pub async fn start_tied(mut launch: tokio::process::Command, command: &Command) -> Result<Running> {
    let started = Instant::now();
    prepare(&mut launch, command);
    let runtime = tokio::runtime::Handle::current();
    let (send_running, running) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        let _runtime = runtime.enter();
        let (parent_thread, group_dropped) = std::sync::mpsc::channel();
        // The group is made here, so that it is killed even if the caller has stopped waiting.
        let running = launch.spawn().context("cannot start a process").and_then(|child| {
            let group = Group::of(&child, Some(parent_thread))?;
            Ok(Running { child, group, started, is_supervised: true })
        });
        if send_running.send(running).is_ok() {
            group_dropped.recv().ok();
        }
    })?;
    running.await?
}

fn prepare(launch: &mut tokio::process::Command, command: &Command) {
    let stdin = if command.stdin.is_empty() { Stdio::null() } else { Stdio::piped() };
    launch.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
    launch.process_group(0).kill_on_drop(true);
}

pub async fn watch(
    Running { mut child, group, started, is_supervised }: Running,
    command: &Command,
    limits: Limits,
    on_output: impl FnMut(Stream, &[u8]) + Send,
) -> Result<Finished> {
    let mut output = Output::new(&mut child, is_supervised, on_output);
    let stdin = child.stdin.take();
    let mut feeding = std::pin::pin!(async {
        if let Some(mut stdin) = stdin {
            // A command is free not to read its input, so a broken pipe is no fault.
            stdin.write_all(&command.stdin).await.ok();
        }
        std::future::pending::<()>().await;
    });

    let time_limit = command.time_limit.map_or(limits.time.0, |own| own.min(limits.time.0));
    let mut deadline = std::pin::pin!(sleep(time_limit));
    let mut usage_checks = interval_at((started + USAGE_INTERVAL).into(), USAGE_INTERVAL);
    let exit = loop {
        let breach = tokio::select! {
            status = child.wait() => break Exit::Code(shell_exit_code(status?)),
            read = output.read(), if output.is_open() => {
                read?;
                (output.total_bytes >> 20 >= limits.output_mb).then_some(Limit::Output)
            }
            _ = usage_checks.tick() => usage::breach(group.leader, limits),
            () = &mut feeding => None,
            () = &mut deadline => Some(Limit::Time),
        };
        if let Some(limit) = breach {
            group.kill_descendants();
            if !is_supervised {
                child.start_kill()?;
            }
            // Waiting for the leader is what confirms that the sandbox is empty.
            timeout(LINGER, child.wait()).await.ok().transpose()?;
            break Exit::Stopped(limit);
        }
    };
    drop(group);
    timeout(LINGER, output.drain()).await.ok().transpose()?;

    let text = output.excerpt.into_text();
    if !output.has_started && matches!(exit, Exit::Code(_)) {
        bail!("the sandbox did not start: {}", text.trim());
    }
    Ok(Finished { exit, duration: started.elapsed(), output: text, refused_hosts: Vec::new() })
}

pub fn shell_exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}

/// Kills its processes when dropped.
struct Group {
    leader: Pid,
    _parent_thread: Option<std::sync::mpsc::Sender<()>>,
}

impl Group {
    fn of(child: &Child, parent_thread: Option<std::sync::mpsc::Sender<()>>) -> Result<Self> {
        let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(Self { leader: leader.context("the process has no id")?, _parent_thread: parent_thread })
    }

    fn kill_descendants(&self) {
        for pid in usage::descendants(self.leader) {
            // The only failure is a process that has ended already.
            kill_process(pid, Signal::KILL).ok();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        kill_process_group(self.leader, Signal::KILL).ok();
    }
}

/// Both output pipes, until each has closed.
struct Output<F> {
    stdout: Option<tokio::process::ChildStdout>,
    stderr: Option<tokio::process::ChildStderr>,
    buffers: [Vec<u8>; 2],
    excerpt: Excerpt,
    listener: F,
    total_bytes: u64,
    has_started: bool,
}

impl<F: FnMut(Stream, &[u8])> Output<F> {
    fn new(child: &mut Child, is_supervised: bool, on_output: F) -> Self {
        Self {
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            buffers: std::array::from_fn(|_| Vec::with_capacity(CHUNK_BYTES)),
            excerpt: Excerpt::default(),
            listener: on_output,
            total_bytes: 0,
            has_started: !is_supervised,
        }
    }

    fn is_open(&self) -> bool {
        self.stdout.is_some() || self.stderr.is_some()
    }

    async fn read(&mut self) -> std::io::Result<()> {
        let [out, err] = &mut self.buffers;
        out.clear();
        err.clear();
        let (stream, mut bytes) = tokio::select! {
            Some(read) = async { Some(self.stdout.as_mut()?.read_buf(out).await) } => {
                (Stream::Stdout, &out[..read?])
            }
            Some(read) = async { Some(self.stderr.as_mut()?.read_buf(err).await) } => {
                (Stream::Stderr, &err[..read?])
            }
            else => return Ok(()),
        };
        match stream {
            Stream::Stdout if bytes.is_empty() => self.stdout = None,
            Stream::Stderr if bytes.is_empty() => self.stderr = None,
            Stream::Stdout if !self.has_started => (self.has_started, bytes) = (true, &bytes[1..]),
            _ => {}
        }
        self.total_bytes += bytes.len() as u64;
        self.excerpt.push(bytes);
        (self.listener)(stream, bytes);
        Ok(())
    }

    async fn drain(&mut self) -> std::io::Result<()> {
        while self.is_open() {
            self.read().await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_start_that_nobody_waits_for_leaves_no_process() {
        let (dir, command) = (tempfile::tempdir().unwrap(), Command::default());
        let mut launch = tokio::process::Command::new("/bin/sh");
        launch.args(["-c", "sleep 600 & echo $! >new; mv new pid; wait"]).current_dir(&dir);
        let mut starting = Box::pin(start_tied(launch, &command));
        let first_poll = futures_util::poll!(&mut starting);
        let pid = loop {
            match std::fs::read_to_string(dir.path().join("pid")) {
                Ok(pid) => break pid,
                Err(_) => sleep(Duration::from_millis(10)).await,
            }
        };

        drop((starting, first_poll));

        let name = format!("/proc/{}/cmdline", pid.trim());
        let ended = async {
            while std::fs::read(&name).is_ok_and(|words| !words.is_empty()) {
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(Duration::from_mins(1), ended).await.expect("the end of the process");
    }
}
