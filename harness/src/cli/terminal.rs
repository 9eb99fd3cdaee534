//! All that is printed. Data goes to stdout, and progress and messages to stderr.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use crate::error::{Error, Result};
use crate::events::{Event, Events, Task};
use crate::sync::lock;
use crate::text::inert;

/// Where there is no terminal to draw on, as in a cluster's log, progress is a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A task's bar with the time left, which vanishes when dropped.
struct Bar {
    bar: ProgressBar,
    logged: Instant,
}

/// Events that are shown as they come.
pub fn events() -> Events {
    let bars: Mutex<BTreeMap<u64, Bar>> = Mutex::default();
    Events::new(move |event| match event {
        Event::Note(message) => note(message),
        Event::Warning(message) => warn(message),
        Event::Progress(task) => lock(&bars).entry(task.id).or_insert_with(|| Bar::new(&task)).update(&task),
        Event::Ended(task) => drop(lock(&bars).remove(&task.id)),
    })
}

/// Prints data. A reader that has closed the pipe has seen enough, so that is no error.
pub fn print(data: impl Display) {
    drop(writeln!(io::stdout(), "{}", inert(data)));
}

/// Prints a short text that the next one overwrites, if there is a terminal to do that on.
pub fn print_fleeting(text: &str) {
    let mut stdout = io::stdout();
    if stdout.is_terminal() {
        drop(write!(stdout, "{}\r", inert(text)).and_then(|()| stdout.flush()));
    }
}

/// Prints data that is written nowhere else, so that a full disk must not pass for success.
pub fn print_whole(data: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{}", inert(data)).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Failure(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a message. The terminal may have closed while replies are still being recorded, so this must not
/// panic, as `eprintln!` and indicatif's `suspend` would.
pub fn note(message: impl Display) {
    // The bars are drawn again at their next step.
    drop(BARS.clear());
    drop(writeln!(io::stderr(), "{}", inert(message)));
}

pub fn written(paths: &[PathBuf]) {
    for path in paths {
        note(format!("Written: {}", path.display()));
    }
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn error(message: impl Display) {
    note(format_args!("error: {message}"));
}

impl Bar {
    fn new(Task { label, unit, total, .. }: &Task) -> Self {
        let layout = format!("{{prefix}} {{wide_bar}} {{human_pos}}/{{human_len}} {unit}{{time_left}}{{msg}}");
        let style = ProgressStyle::with_template(&layout).unwrap_or_else(|_| ProgressStyle::default_bar());
        let style = style.with_key("time_left", |state: &ProgressState, out: &mut dyn fmt::Write| {
            _ = out.write_str(&time_left(state.pos(), state.len().unwrap_or(0), state.elapsed()));
        });
        let bar = ProgressBar::new(*total).with_style(style).with_prefix(inert(label));
        let bar = BARS.add(bar.with_finish(ProgressFinish::AndClear));
        bar.tick();
        Self { bar, logged: Instant::now() }
    }

    fn update(&mut self, Task { label, unit, done, total, remark, .. }: &Task) {
        let bar = &self.bar;
        if !remark.is_empty() {
            bar.set_message(format!(" ({remark})"));
        }
        bar.set_position(*done);
        if bar.is_hidden() && self.logged.elapsed() >= LOG_INTERVAL {
            self.logged = Instant::now();
            let left = time_left(*done, *total, bar.elapsed());
            note(format!("{label}: {}/{} {unit}{left}{}", HumanCount(*done), HumanCount(*total), bar.message()));
        }
    }
}

/// At the mean pace so far. Replies come in bursts, after a slow start, so the first few and the last few both mislead.
fn time_left(done: u64, total: u64, elapsed: Duration) -> String {
    const ENOUGH_STEPS: u64 = 20;
    let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * total.saturating_sub(done) as f64 / done as f64);
    let left = left.ok().filter(|_| done >= ENOUGH_STEPS.min(total / 4));
    left.map(|left| format!(", {} left", HumanDuration(left))).unwrap_or_default()
}

#[test]
fn the_time_left_is_withheld_at_first_and_then_follows_the_mean_pace() {
    let after_ten_minutes = |done, total| time_left(done, total, Duration::from_secs(600));
    assert_eq!([after_ten_minutes(0, 2), after_ten_minutes(19, 700)], ["", ""]);
    assert_eq!([after_ten_minutes(100, 1300), after_ten_minutes(2, 8)], [", 2 hours left", ", 30 minutes left"]);
}
