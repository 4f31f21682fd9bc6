//! Watching one process tree from start to end.

use std::os::unix::process::ExitStatusExt;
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

pub async fn run(
    launch: tokio::process::Command,
    command: &Command,
    limits: Limits,
    on_output: impl FnMut(Stream, &[u8]) + Send,
) -> Result<Finished> {
    let started = Instant::now();
    let (mut child, group) = spawn(launch).await?;
    let mut output = Output::new(&mut child, on_output)?;
    let mut stdin = child.stdin.take().context("the command has no stdin")?;
    let input = command.stdin.clone();
    // A command is free not to read its input, so a broken pipe is no fault.
    tokio::spawn(async move { stdin.write_all(&input).await.ok() });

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
            () = &mut deadline => Some(Limit::Time),
        };
        if let Some(limit) = breach {
            group.kill_descendants();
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
    _parent_thread: std::sync::mpsc::Sender<()>,
}

impl Group {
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

/// Spawns from a thread that lives as long as the [`Group`]: `--die-with-parent` watches the
/// spawning thread, not the process, and the runtime retires its own threads at will.
async fn spawn(mut launch: tokio::process::Command) -> Result<(Child, Group)> {
    launch.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    launch.process_group(0).kill_on_drop(true);
    let runtime = tokio::runtime::Handle::current();
    let (send_child, child) = tokio::sync::oneshot::channel();
    let (parent_thread, group_dropped) = std::sync::mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let _runtime = runtime.enter();
        if send_child.send(launch.spawn()).is_ok() {
            group_dropped.recv().ok();
        }
    })?;
    let child = child.await?.context("cannot start a process")?;
    let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let leader = leader.context("the process has no id")?;
    Ok((child, Group { leader, _parent_thread: parent_thread }))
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
    fn new(child: &mut Child, on_output: F) -> Result<Self> {
        Ok(Self {
            stdout: Some(child.stdout.take().context("the command has no stdout")?),
            stderr: Some(child.stderr.take().context("the command has no stderr")?),
            buffers: [vec![0; CHUNK_BYTES], vec![0; CHUNK_BYTES]],
            excerpt: Excerpt::default(),
            listener: on_output,
            total_bytes: 0,
            has_started: false,
        })
    }

    fn is_open(&self) -> bool {
        self.stdout.is_some() || self.stderr.is_some()
    }

    async fn read(&mut self) -> std::io::Result<()> {
        let [out, err] = &mut self.buffers;
        let (stream, mut bytes) = tokio::select! {
            Some(read) = async { Some(self.stdout.as_mut()?.read(out).await) } => {
                (Stream::Stdout, &out[..read?])
            }
            Some(read) = async { Some(self.stderr.as_mut()?.read(err).await) } => {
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
