//! All that is printed. Data goes to stdout, and progress and messages to stderr.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use divlab_runtime::Download;
use indicatif::{HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use unicode_width::UnicodeWidthStr;

use crate::error::{Error, Result};

/// Where there is no terminal to draw on, as in a cluster's log, progress is a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// Smaller downloads are over before a bar could be read.
const LARGE_DOWNLOAD: u64 = 10 << 20;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints data. A reader that has closed the pipe has seen enough, so that is no error.
pub fn print(data: impl Display) {
    drop(writeln!(io::stdout(), "{}", as_text(data)));
}

/// Prints data that is written nowhere else, so that a full disk must not pass for success.
pub fn print_whole(data: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{}", as_text(data)).and_then(|()| io::stdout().flush()) {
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
    drop(writeln!(io::stderr(), "{}", as_text(message)));
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn error(message: impl Display) {
    note(format_args!("error: {message}"));
}

/// Models, servers and files can send characters that a terminal would obey.
fn as_text(text: impl Display) -> String {
    let is_command = |c: char| {
        c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.to_string().chars().fold(String::new(), |mut text, c| {
        if is_command(c) {
            text.extend(c.escape_unicode())
        } else {
            text.push(c)
        }
        text
    })
}

/// "1 call", "1,200 calls".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match (number.try_into().unwrap_or(u64::MAX), noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (number, Some(stem)) => format!("{} {stem}ies", HumanCount(number)),
        (number, None) => format!("{} {noun}s", HumanCount(number)),
    }
}

/// With enough digits that a small sum does not read as nothing.
pub fn dollars(amount: f64) -> String {
    format!("${amount:.*}", if 0.0 < amount && amount < 0.1 { 4 } else { 2 })
}

/// Rows in columns: the first `text_columns` flush left, and the rest flush right.
pub fn table(rows: &[Vec<String>], text_columns: usize) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            let padding = " ".repeat(width(column) - cell.width());
            if column < text_columns { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A bar with the time left, which vanishes when dropped.
pub struct Progress {
    bar: ProgressBar,
    unit: &'static str,
    logged: Mutex<Instant>,
}

impl Progress {
    pub fn new(label: impl Display, total: u64, unit: &'static str) -> Self {
        let layout = format!("{{prefix}} {{wide_bar}} {{human_pos}}/{{human_len}} {unit}{{time_left}}{{msg}}");
        let style = ProgressStyle::with_template(&layout).unwrap_or_else(|_| ProgressStyle::default_bar());
        let style = style.with_key("time_left", |state: &ProgressState, out: &mut dyn fmt::Write| {
            _ = out.write_str(&time_left(state.pos(), state.len().unwrap_or(0), state.elapsed()));
        });
        let bar = BARS.add(
            ProgressBar::new(total).with_style(style).with_prefix(as_text(label)).with_finish(ProgressFinish::AndClear),
        );
        bar.tick();
        Self { bar, unit, logged: Mutex::new(Instant::now()) }
    }

    pub fn advance(&self, steps: u64) {
        let bar = &self.bar;
        bar.inc(steps);
        if let Ok(mut logged) = self.logged.lock()
            && bar.is_hidden()
            && logged.elapsed() >= LOG_INTERVAL
        {
            *logged = Instant::now();
            let (done, total) = (bar.position(), bar.length().unwrap_or(0));
            let (label, left) = (bar.prefix(), time_left(done, total, bar.elapsed()));
            note(format!("{label}: {}/{} {}{left}{}", HumanCount(done), HumanCount(total), self.unit, bar.message()));
        }
    }

    pub fn remark(&self, remark: impl Display) {
        self.bar.set_message(format!(" ({remark})"));
        self.advance(0);
    }
}

/// At the mean pace so far. Replies come in bursts, after a slow start, so the first few and the last few both mislead.
fn time_left(done: u64, total: u64, elapsed: Duration) -> String {
    const ENOUGH_STEPS: u64 = 20;
    let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * total.saturating_sub(done) as f64 / done as f64);
    let left = left.ok().filter(|_| done >= ENOUGH_STEPS.min(total / 4));
    left.map(|left| format!(", {} left", HumanDuration(left))).unwrap_or_default()
}

/// Shows the downloads of one model, which come one after another.
pub fn download_progress() -> impl Fn(Download<'_>) + Send + Sync + 'static {
    let current: Mutex<Option<(String, Option<Progress>)>> = Mutex::default();
    move |download| {
        let (Ok(mut current), LARGE_DOWNLOAD..) = (current.lock(), download.total) else { return };
        let (done, total) = (download.done / 1_000_000, download.total / 1_000_000);
        if current.as_ref().is_none_or(|(file, _)| file != download.file) {
            note(format!("Downloading {} ({total} MB, once)", download.model));
            *current = Some((download.file.to_owned(), Some(Progress::new(download.file, total, "MB"))));
        }
        if let Some((_, progress)) = &mut *current {
            progress.take_if(|_| download.done >= download.total);
            progress.iter().for_each(|progress| progress.advance(done.saturating_sub(progress.bar.position())));
        }
    }
}

#[test]
fn the_time_left_is_withheld_at_first_and_then_follows_the_mean_pace() {
    let after_ten_minutes = |done, total| time_left(done, total, Duration::from_secs(600));
    assert_eq!([after_ten_minutes(0, 2), after_ten_minutes(19, 700)], ["", ""]);
    assert_eq!([after_ten_minutes(100, 1300), after_ten_minutes(2, 8)], [", 2 hours left", ", 30 minutes left"]);
}
