//! What the library has to say while it works. It prints nothing: the command line does, or a caller's function.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use divlab_runtime::{Device, Download};
use indicatif::HumanCount;

use crate::text::inert;

/// Smaller downloads are over before their progress could be read.
const LARGE_DOWNLOAD: u64 = 10 << 20;

/// Something that happened during a run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// A message for the user, such as whether the run is new or resumed.
    Note(String),
    /// Something that may make the results mislead.
    Warning(String),
    /// A long task has begun, or has moved on.
    Progress(Task),
    /// A long task has ended, whether or not it was completed.
    Ended(Task),
}

/// The state of a long task, such as one model's calls.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Task {
    /// Tells apart the tasks that are under way together.
    pub id: u64,
    /// What is being done, or by whom.
    pub label: String,
    /// What `done` and `total` count.
    pub unit: &'static str,
    /// How many are done.
    pub done: u64,
    /// How many there are to do, if none fails.
    pub total: u64,
    /// How many requests have failed, and how. It is empty while none has.
    pub remark: String,
}

/// Where events go. The default drops them.
#[derive(Clone, Default)]
pub struct Events(Option<Arc<dyn Fn(Event) + Send + Sync>>);

/// Reports on a task, which ends when this is dropped.
pub struct Progress {
    events: Events,
    task: Task,
}

/// Text that is safe to print on a terminal.
impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note(message) | Self::Warning(message) => f.write_str(&inert(message)),
            Self::Progress(task) | Self::Ended(task) => {
                let Task { label, unit, done, total, remark, .. } = task;
                let remark = if remark.is_empty() { String::new() } else { format!(" ({remark})") };
                write!(f, "{}: {}/{} {unit}{remark}", inert(label), HumanCount(*done), HumanCount(*total))
            }
        }
    }
}

impl Events {
    pub fn new(receive: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(receive)))
    }

    pub fn note(&self, message: impl Display) {
        self.send(Event::Note(message.to_string()));
    }

    pub fn warn(&self, message: impl Display) {
        self.send(Event::Warning(message.to_string()));
    }

    /// The CPU can take a hundred times as long as the GPU that the user built for.
    pub(crate) fn warn_of_failed_gpu(&self, device: Device) {
        if let Some(failure) = device.gpu_failure() {
            self.warn(format!("{failure}. The CPU runs the model instead; choose the device `cpu` if you want that."));
        }
    }

    pub fn progress(&self, label: impl Display, total: usize, unit: &'static str) -> Progress {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let task = Task { id, label: label.to_string(), unit, done: 0, total: total as u64, remark: String::new() };
        self.send(Event::Progress(task.clone()));
        Progress { events: self.clone(), task }
    }

    /// Reports the downloads of one model, which come one after another.
    pub fn downloads(&self) -> impl Fn(Download<'_>) + Send + Sync + use<> {
        let events = self.clone();
        let current: Mutex<Option<(String, Option<Progress>)>> = Mutex::default();
        move |download| {
            let (Ok(mut current), LARGE_DOWNLOAD..) = (current.lock(), download.total) else { return };
            if current.as_ref().is_none_or(|(file, _)| file != download.file) {
                let megabytes = (download.total / 1_000_000) as usize;
                events.note(format!("Downloading {} ({megabytes} MB, once)", download.model));
                *current = Some((download.file.to_owned(), Some(events.progress(download.file, megabytes, "MB"))));
            }
            if let Some((_, progress)) = &mut *current {
                progress.take_if(|_| download.done >= download.total);
                if let Some(progress) = progress {
                    progress.advance((download.done / 1_000_000).saturating_sub(progress.task.done) as usize);
                }
            }
        }
    }

    fn send(&self, event: Event) {
        if let Some(receive) = &self.0 {
            receive(event);
        }
    }
}

impl Progress {
    pub fn advance(&mut self, steps: usize) {
        self.task.done += steps as u64;
        self.events.send(Event::Progress(self.task.clone()));
    }

    pub fn remark(&mut self, remark: String) {
        self.task.remark = remark;
        self.advance(0);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.events.send(Event::Ended(self.task.clone()));
    }
}
