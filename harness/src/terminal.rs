//! All that is printed. Data goes to stdout, and progress and messages to stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use divlab_runtime::Download;
use indicatif::{HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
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
        let layout = format!("{{prefix}} {{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left{{msg}}");
        let style = ProgressStyle::with_template(&layout).unwrap_or_else(|_| ProgressStyle::default_bar());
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
            let (done, total) = (HumanCount(bar.position()), HumanCount(bar.length().unwrap_or(0)));
            note(format!(
                "{}: {done}/{total} {}, {} left{}",
                bar.prefix(),
                self.unit,
                HumanDuration(bar.eta()),
                bar.message()
            ));
        }
    }

    pub fn remark(&self, remark: impl Display) {
        self.bar.set_message(format!(" ({remark})"));
        self.advance(0);
    }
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
