//! One process of a user's program: its pipes, its open rounds, and its end.
//!
//! Each pipe has a thread, so that a program which stops reading or writing blocks nothing else.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStderr, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use divlab_llm::{Failure, Kind};
use itertools::Itertools;
use serde_json::Value;
use tokio::sync::oneshot;

use super::Speaking;
use super::group::ProcessGroup;
use super::protocol::{ReplyLine, objects_in, reply_of};
use crate::sync::lock;
use crate::text::opening;

const MAX_LINE_MIB: u64 = 16;
const STDERR_BYTES: usize = 4000;
const STDERR_LINES: usize = 20;

type ReplySender = oneshot::Sender<Result<ReplyLine, Failure>>;
/// How long a program has to end by itself, once its input or its output is closed.
const GRACE: Duration = Duration::from_secs(2);

/// Dropping it closes the program's input, and then ends the program and all that it has started.
pub(super) struct Process {
    input: Option<mpsc::Sender<String>>,
    shared: Arc<Shared>,
    reader: JoinHandle<()>,
}

struct Shared {
    speaking: Arc<Speaking>,
    state: Mutex<State>,
    group: Mutex<Option<ProcessGroup>>,
    stderr: Mutex<VecDeque<u8>>,
}

#[derive(Default)]
struct State {
    /// By id, how many answers each round needs, and where its reply goes.
    open: HashMap<u64, (Option<usize>, ReplySender)>,
    last_id: u64,
    has_answered: bool,
    has_strayed: bool,
    has_failed: bool,
    /// Why it takes no more rounds.
    end: Option<Failure>,
}

/// What a program wrote that ends it.
struct Fault {
    reason: String,
    /// It may be a paid reply, so it goes into the journal.
    line: Option<String>,
}

impl Process {
    pub fn start(mut command: Command, speaking: Arc<Speaking>) -> io::Result<Self> {
        let (group, mut child) =
            ProcessGroup::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let group = Mutex::new(Some(group));
        let shared = Arc::new(Shared { speaking, state: Mutex::default(), group, stderr: Mutex::default() });

        let (input, lines) = mpsc::channel::<String>();
        thread::spawn(move || lines.iter().try_for_each(|line| stdin.write_all(line.as_bytes())));
        shared.spawn(|shared| shared.keep_end_of(stderr));
        let waiter = shared.spawn(move |shared| {
            let status = child.wait();
            // What the program has started would otherwise hold its pipes open.
            shared.kill();
            status
        });
        let reader = shared.spawn(|shared| {
            let fault = shared.read_replies(stdout).unwrap_or_else(|| {
                let status = ends_in_time(&waiter).then(|| waiter.join().ok()?.ok()).flatten();
                let how = status.map_or("closed its output".to_owned(), |status| format!("ended ({status})"));
                Fault { reason: format!("it {how} with a round unanswered"), line: None }
            });
            shared.end(fault);
        });
        Ok(Self { input: Some(input), shared, reader })
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.shared.state).end.is_some()
    }

    /// Returns the reply to a `round` of `k` answers.
    pub async fn ask(&self, id: u64, round: &Value, k: Option<usize>) -> Result<ReplyLine, Failure> {
        let (sender, reply) = oneshot::channel();
        {
            let state = &mut *lock(&self.shared.state);
            if let Some(end) = &state.end {
                return Err(Failure::new(end.kind, &end.reason));
            }
            state.open.insert(id, (k, sender));
            state.last_id = state.last_id.max(id);
        }
        // If the pipe is closed, the reader tells why.
        drop(self.input.as_ref().map(|input| input.send(format!("{round}\n"))));
        reply.await.unwrap_or_else(|error| Err(Failure::new(Kind::Model, error.to_string())))
    }

    /// It is true once, so that an end which fails several rounds is told once.
    pub fn is_first_failure(&self) -> bool {
        !std::mem::replace(&mut lock(&self.shared.state).has_failed, true)
    }

    pub fn stderr_tail(&self) -> String {
        self.shared.stderr_tail()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.input = None;
        let is_hanging = !lock(&self.shared.state).open.is_empty();
        if !is_hanging {
            ends_in_time(&self.reader);
        }
        self.shared.kill();
    }
}

impl Shared {
    fn spawn<T: Send + 'static>(self: &Arc<Self>, work: impl FnOnce(&Self) -> T + Send + 'static) -> JoinHandle<T> {
        let shared = self.clone();
        thread::spawn(move || work(&shared))
    }

    fn kill(&self) {
        *lock(&self.group) = None;
    }

    fn keep_end_of(&self, mut stderr: ChildStderr) {
        let mut chunk = [0; STDERR_BYTES];
        while let Ok(length @ 1..) = stderr.read(&mut chunk) {
            let mut kept = lock(&self.stderr);
            kept.extend(&chunk[..length]);
            let excess = kept.len().saturating_sub(2 * STDERR_BYTES);
            kept.drain(..excess);
        }
    }

    /// The end of a message. The lines are indented, so that none can pass for one of ours.
    fn stderr_tail(&self) -> String {
        let mut bytes = lock(&self.stderr);
        let text = self.speaking.keys.hide(&String::from_utf8_lossy(bytes.make_contiguous()));
        // Twice as much is kept as is shown, so that a key is never cut before it is hidden.
        let text = &text[text.ceil_char_boundary(text.len().saturating_sub(STDERR_BYTES))..];
        let lines = text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).tail(STDERR_LINES);
        match lines.map(|line| format!("\n  | {line}")).join("") {
            lines if lines.is_empty() => ". Its stderr is empty".to_owned(),
            lines => format!(". Its stderr ends:{lines}"),
        }
    }

    /// Hands each reply to its round, until the output ends or has a fault.
    fn read_replies(&self, stdout: ChildStdout) -> Option<Fault> {
        let mut stdout = BufReader::new(stdout);
        loop {
            let mut bytes = Vec::new();
            let length =
                (&mut stdout).take(MAX_LINE_MIB << 20).read_until(b'\n', &mut bytes).ok().filter(|&n| n > 0)?;
            let line = String::from_utf8_lossy(&bytes);
            if length as u64 == MAX_LINE_MIB << 20 {
                let reason = format!("it wrote a line of over {MAX_LINE_MIB} MiB, which starts {}", self.quote(&line));
                return Some(Fault { reason, line: None });
            }
            let state = &mut *lock(&self.state);
            let mut has_reply = false;
            for written in objects_in(&line) {
                let id = written.id.filter(|&id| id <= state.last_id);
                let is_open = id.and_then(|id| state.open.get(&id)).is_some_and(|(k, _)| written.is_reply(*k));
                let problem = match id {
                    None if written.is_unaddressed_reply() => "lacks the `id` of its request",
                    _ if !is_open => continue,
                    _ if str::from_utf8(&bytes).is_err() && written.has_lost_characters() => "is not UTF-8",
                    _ => {
                        if let Some((_, round)) = id.and_then(|id| state.open.remove(&id)) {
                            drop(round.send(Ok(written)));
                        }
                        (has_reply, state.has_answered) = (true, true);
                        continue;
                    }
                };
                let reason = format!("its reply {} {problem}", self.quote(&written.json));
                return Some(Fault { reason, line: Some(written.json) });
            }
            if !has_reply {
                self.pass_over(&line, state);
            }
        }
    }

    fn pass_over(&self, line: &str, state: &mut State) {
        if !line.trim().is_empty() && !std::mem::replace(&mut state.has_strayed, true) {
            self.speaking.warn(&format!(
                "it printed {}, which answers no open round, and is passed over like any further such line. Write each \
                 reply as one line of JSON, and all else to stderr{}",
                self.quote(line),
                self.stderr_tail()
            ));
        }
    }

    fn quote(&self, line: &str) -> String {
        opening(&self.speaking.keys.hide(line))
    }

    fn end(&self, Fault { reason, line }: Fault) {
        self.kill();
        let state = &mut *lock(&self.state);
        let mut failure = Failure::new(Kind::Server, reason);
        // A program that has been working has most likely spent something on its open rounds.
        let line = line.or(state.has_answered.then(String::new));
        failure.response = line.map(|line| reply_of(line).into());
        for (_, (_, round)) in state.open.drain() {
            drop(round.send(Err(failure.clone())));
        }
        state.end = Some(failure);
    }
}

fn ends_in_time<T>(thread: &JoinHandle<T>) -> bool {
    let start = Instant::now();
    while !thread.is_finished() && start.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(2));
    }
    thread.is_finished()
}
