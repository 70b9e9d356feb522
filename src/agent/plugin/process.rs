//! One running plugin, and the lines that pass to and from it. Nothing that it says is trusted.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::agent::system::Group;
use crate::wire::AFTER_PRINTING;

/// The longest reply.
const MOST_BYTES: u64 = 16 << 20;
/// The most of its log that is passed on.
const LOG_BYTES: usize = 32 << 10;
/// How much of a line a message quotes.
const QUOTED: usize = 200;
/// How long it may take to end, once its input has.
const FAREWELL: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);

pub(crate) struct Process {
    group: Group,
    replies: Receiver<Vec<u8>>,
    last_logged: Arc<Mutex<String>>,
    is_stopped: bool,
    /// Asked while a reply is awaited, with how long that has taken. It may end the wait.
    patience: Box<dyn Fn(Duration) -> Result<()>>,
}

fn quoted(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(QUOTED)]).trim().to_owned()
}

impl Process {
    /// With `passes_log`, its stderr goes on to this process's.
    pub(crate) fn start(
        command: &[String],
        folder: &Path,
        passes_log: bool,
        patience: impl Fn(Duration) -> Result<()> + 'static,
    ) -> Result<Self> {
        let (program, arguments) = command.split_first().context("the plugin has no `command`")?;
        let mut command =
            Command::new(if program.contains(['/', '\\']) { folder.join(program) } else { program.into() });
        command.args(arguments).current_dir(folder).env("ORT_DISABLE_TELEMETRY", "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut group = Group::start(&mut command).with_context(|| format!("cannot start the plugin's `{program}`"))?;
        let (stdout, stderr) =
            group.child.stdout.take().zip(group.child.stderr.take()).context("the plugin has no pipes")?;

        // With no room in the channel, a plugin that floods its output is held up, and fills no memory.
        let (sender, replies) = mpsc::sync_channel(0);
        std::thread::spawn(move || lines(stdout, MOST_BYTES).try_for_each(|line| sender.send(line)));
        let last_logged = Arc::new(Mutex::new(String::new()));
        let (last, mut room) = (last_logged.clone(), if passes_log { LOG_BYTES } else { 0 });
        std::thread::spawn(move || {
            for line in lines(stderr, LOG_BYTES as u64).filter(|line| !line.trim_ascii().is_empty()) {
                *last.lock().unwrap_or_else(PoisonError::into_inner) = quoted(&line);
                let _ = std::io::stderr().write_all(if line.len() <= room { &line } else { &[] });
                room = room.saturating_sub(line.len());
            }
        });
        Ok(Self { group, replies, last_logged, is_stopped: false, patience: Box::new(patience) })
    }

    /// The reply, unless it is an error or is not a `T`.
    pub(crate) fn ask<T: DeserializeOwned>(&mut self, request: &Value) -> Result<T> {
        let op = request["op"].as_str().unwrap_or_default();
        let reply = self.exchange(request)?;
        if let Some(error) = reply.get("error").filter(|error| !error.is_null()) {
            let error = error.as_str().map_or_else(|| error.to_string(), String::from);
            bail!("the plugin refused `{op}`: {}", quoted(error.as_bytes()));
        }
        T::deserialize(&reply)
            .map_err(|error| anyhow!("the plugin's reply to `{op}` is wrong: {}", quoted(error.to_string().as_bytes())))
    }

    /// Any JSON object that it replies.
    pub(crate) fn exchange(&mut self, request: &Value) -> Result<Value> {
        let (op, start) = (request["op"].as_str().unwrap_or_default(), Instant::now());
        self.set_stopped(false);
        // If it has ended, waiting for the reply says how.
        self.group.child.stdin.iter_mut().for_each(|stdin| _ = stdin.write_all(format!("{request}\n").as_bytes()));
        let line = loop {
            match self.replies.recv_timeout(POLL) {
                Ok(line) => break line,
                Err(RecvTimeoutError::Timeout) if !matches!(self.group.child.try_wait(), Ok(Some(_))) => {
                    (self.patience)(start.elapsed()).with_context(|| format!("the plugin did not answer `{op}`"))?;
                }
                Err(_) => {
                    let how = self.end().map_or("closed its output".into(), |status| format!("ended ({status})"));
                    // Its last words may still be on their way.
                    std::thread::sleep(POLL);
                    let last = self.last_logged.lock().unwrap_or_else(PoisonError::into_inner);
                    bail!("the plugin {how} during `{op}`{}{last}", if last.is_empty() { "" } else { AFTER_PRINTING });
                }
            }
        };
        let reply = serde_json::from_slice::<Value>(&line).ok().filter(Value::is_object);
        reply.with_context(|| format!("the plugin gave no JSON object on one line for `{op}`, and its log belongs on stderr; it was stopped{AFTER_PRINTING}{}", quoted(&line)))
    }

    pub(crate) fn set_stopped(&mut self, is_stopped: bool) {
        if std::mem::replace(&mut self.is_stopped, is_stopped) != is_stopped {
            self.group.set_stopped(is_stopped);
        }
    }

    pub(crate) fn memory(&self) -> Option<(u64, u64)> {
        self.group.memory()
    }

    /// Closes its input. `None` if it then goes on running.
    pub(crate) fn end(&mut self) -> Option<ExitStatus> {
        self.set_stopped(false);
        self.group.child.stdin.take();
        let start = Instant::now();
        loop {
            match self.group.child.try_wait() {
                Ok(None) if start.elapsed() < FAREWELL => std::thread::sleep(Duration::from_millis(1)),
                status => return status.ok().flatten(),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// A line of over `most` bytes comes in parts.
fn lines(stream: impl Read, most: u64) -> impl Iterator<Item = Vec<u8>> {
    let mut stream = BufReader::new(stream);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        stream.by_ref().take(most).read_until(b'\n', &mut line).ok().filter(|&read| read > 0).map(|_| line)
    })
}
