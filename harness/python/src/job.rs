//! Work that goes on in Rust's threads while Python waits for it.
//!
//! Those threads never enter the interpreter. They send messages, which the waiting thread hands to a listener, so
//! Ctrl-C reaches Python as usual, and work that is left behind cannot crash an interpreter that is shutting down.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use divlab::{Event, Results, Scores, Scoring, Selection, Table};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::BoxFuture;
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pythonize::pythonize;
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::sync::Notify;

use crate::errors::{self, Error};

/// How long Ctrl-C may go unnoticed.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
const ABANDONED: &str = "Python no longer waits for this";

#[pyclass(frozen)]
pub struct Job {
    messages: Mutex<mpsc::Receiver<Message>>,
    stop: Arc<Notify>,
}

/// A round that Python has yet to answer.
#[pyclass]
pub struct Pending(Option<oneshot::Sender<Result<Value, String>>>);

/// The work's way to the thread that waits for it.
#[derive(Clone)]
pub struct Caller(mpsc::Sender<Message>);

pub struct Stop(Arc<Notify>);

pub enum Output {
    Scores(Scores),
    Selection(Selection),
    Vectors(Array2<f32>),
    Results(Results),
}

enum Message {
    Event(Event),
    Round { condition: String, round: Value, pending: Pending },
    Encode { texts: Vec<String>, vectors: mpsc::Sender<Array2<f32>> },
    Done(Result<Output, divlab::Error>),
}

/// A forked process has none of its parent's threads, and would wait for them for ever.
pub fn require_own_process() -> PyResult<()> {
    static FIRST_USER: LazyLock<u32> = LazyLock::new(std::process::id);
    if *FIRST_USER == std::process::id() {
        return Ok(());
    }
    Err(Error::new_err(
        "divlab was used before this process was forked; start processes with multiprocessing's \"spawn\"",
    ))
}

impl Job {
    pub fn start<F>(work: impl FnOnce(&Caller, Stop) -> F) -> PyResult<Self>
    where
        F: Future<Output = Result<Output, divlab::Error>> + Send + 'static,
    {
        static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(Runtime::new);
        require_own_process()?;
        let runtime = RUNTIME.as_ref().map_err(|error| Error::new_err(error.to_string()))?;
        let (sender, messages) = mpsc::channel();
        let (caller, stop) = (Caller(sender), Arc::new(Notify::new()));
        let work = work(&caller, Stop(stop.clone()));
        runtime.spawn(async move { caller.send(Message::Done(work.await)) });
        Ok(Self { messages: Mutex::new(messages), stop })
    }
}

#[pymethods]
impl Job {
    /// Calls the listener's methods until the work is done. After an exception it can be called again.
    fn wait<'py>(&self, listener: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = listener.py();
        loop {
            py.check_signals()?;
            let next =
                || self.messages.lock().map_err(|_| RecvTimeoutError::Disconnected)?.recv_timeout(SIGNAL_INTERVAL);
            match py.detach(next) {
                Ok(Message::Event(event)) => tell(listener, &event)?,
                Ok(Message::Round { condition, round, pending }) => {
                    listener.call_method1("answer", (condition, pythonize(py, &round)?, pending))?;
                }
                Ok(Message::Encode { texts, vectors }) => {
                    let encoded: PyReadonlyArray2<f32> = listener.call_method1("encode", (texts,))?.extract()?;
                    drop(vectors.send(encoded.as_array().to_owned()));
                }
                Ok(Message::Done(output)) => return finished(py, output),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::new_err("the work has already ended")),
            }
        }
    }

    fn stop(&self) {
        self.stop.notify_one();
    }
}

#[pymethods]
impl Pending {
    fn reply(&mut self, json: &[u8]) {
        self.settle(serde_json::from_slice(json).map_err(|error| error.to_string()));
    }

    fn fail(&mut self, reason: String) {
        self.settle(Err(reason));
    }
}

impl Pending {
    fn settle(&mut self, reply: Result<Value, String>) {
        if let Some(sender) = self.0.take() {
            drop(sender.send(reply));
        }
    }
}

impl Caller {
    pub fn events(&self) -> impl Fn(Event) + use<> {
        let caller = self.clone();
        move |event| caller.send(Message::Event(event))
    }

    pub fn agents(&self, condition: String) -> impl Fn(Value) -> BoxFuture<'static, Result<Value, String>> + use<> {
        let caller = self.clone();
        move |round| {
            let (sender, reply) = oneshot::channel();
            caller.send(Message::Round { condition: condition.clone(), round, pending: Pending(Some(sender)) });
            reply.map(|reply| reply.unwrap_or_else(|_| Err(ABANDONED.to_owned()))).boxed()
        }
    }

    /// Has the listener hear `scoring`, and embed for it if there is an `encoder`.
    pub fn serving(&self, scoring: Scoring, encoder: Option<String>) -> Scoring {
        let scoring = scoring.on_event(self.events());
        let Some(name) = encoder else { return scoring };
        let caller = self.clone();
        scoring.embedder(name, move |texts| {
            let (vectors, encoded) = mpsc::channel();
            caller.send(Message::Encode { texts: texts.iter().map(|&text| text.to_owned()).collect(), vectors });
            encoded.recv().map_err(|_| ABANDONED.to_owned())
        })
    }

    fn send(&self, message: Message) {
        drop(self.0.send(message));
    }
}

impl Stop {
    pub async fn requested(self) {
        self.0.notified().await;
    }

    pub async fn cancels(
        self,
        work: impl Future<Output = Result<Output, divlab::Error>>,
    ) -> Result<Output, divlab::Error> {
        tokio::select! {
            output = work => output,
            () = self.requested() => Err(divlab::Error::Failure("interrupted".to_owned())),
        }
    }
}

fn tell(listener: &Bound<PyAny>, event: &Event) -> PyResult<()> {
    let text = event.to_string();
    match event {
        Event::Warning(_) => listener.call_method1("warn", (text,)),
        Event::Progress(task) => listener.call_method1("progress", (task.id, text)),
        Event::Ended(task) => listener.call_method1("progress", (task.id, None::<String>)),
        _ => listener.call_method1("note", (text,)),
    }
    .map(drop)
}

/// An incomplete run and a gate that does not pass have results too, so their reasons are returned beside them.
fn finished(py: Python<'_>, output: Result<Output, divlab::Error>) -> PyResult<Bound<'_, PyAny>> {
    let (results, reasons) = match output {
        Ok(Output::Vectors(vectors)) => return vectors.into_pyarray(py).into_bound_py_any(py),
        Ok(Output::Selection(Selection { kept, summary, dropped, outcome, .. })) => {
            return (kept, table(py, &summary)?, table(py, &dropped)?, outcome).into_bound_py_any(py);
        }
        Ok(Output::Scores(found)) => return (scores(py, found)?, None::<()>).into_bound_py_any(py),
        Err(divlab::Error::Gate { reason, is_inconclusive, scores: found, .. }) => {
            return (scores(py, *found)?, (reason, is_inconclusive)).into_bound_py_any(py);
        }
        Ok(Output::Results(results)) => (results, Vec::new()),
        Err(divlab::Error::Incomplete { results, reasons, .. }) => (*results, reasons),
        Err(error) => return Err(errors::raise(error)),
    };
    let Results { folder, new_calls, cost, warnings, outcome, .. } = results;
    ((folder, new_calls, cost, warnings, outcome), reasons).into_bound_py_any(py)
}

fn scores(
    py: Python<'_>,
    Scores { sets, summary, contrasts, outcome, warnings, .. }: Scores,
) -> PyResult<Bound<'_, PyAny>> {
    (table(py, &sets)?, table(py, &summary)?, table(py, &contrasts)?, outcome, warnings).into_bound_py_any(py)
}

pub fn table<'py>(py: Python<'py>, table: &Table) -> PyResult<Bound<'py, PyAny>> {
    (&table.columns, pythonize(py, &table.rows)?).into_bound_py_any(py)
}
