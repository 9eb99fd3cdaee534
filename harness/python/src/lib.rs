//! `divlab._core`, which only converts between Python's values and those of the Rust API.

mod errors;
mod job;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use divlab::{Experiment, Scoring, Table};
use job::{Job, Output};
use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use vendi::{Real, Sample};

/// A name, and JSON Lines.
type NamedRows = (String, Vec<u8>);

/// The type tells `vendi` how much round-off the vectors may carry.
#[derive(FromPyObject)]
enum Vectors<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Switches {
    offline: bool,
    generate_only: bool,
    retry_failed: bool,
    accept_losses: bool,
    keep_answers: bool,
}

/// The function of a condition.
#[derive(FromPyObject)]
struct Code {
    condition: String,
    label: String,
    parts: BTreeMap<String, String>,
    files: Vec<PathBuf>,
}

#[pyfunction]
fn vendi_score(
    py: Python,
    vectors: Vectors,
    order: f64,
    weights: Option<PyReadonlyArray1<f64>>,
    is_similarity: bool,
) -> PyResult<f64> {
    fn score<T: Real + Element + Sync>(
        py: Python,
        vectors: PyReadonlyArray2<T>,
        order: f64,
        weights: Option<PyReadonlyArray1<f64>>,
        is_similarity: bool,
    ) -> Result<f64, vendi::Error> {
        let (vectors, weights) = (vectors.as_array(), weights.as_ref().map(|weights| weights.as_array()));
        py.detach(|| {
            let sample =
                || if is_similarity { Sample::from_similarity(&vectors) } else { Sample::from_vectors(&vectors) };
            let spectrum = match weights {
                Some(weights) => sample()?.weighted(weights)?.spectrum(),
                None if is_similarity => sample()?.spectrum(),
                None => vendi::spectrum(&vectors),
            };
            spectrum?.score_of_order(order)
        })
    }
    job::require_own_process()?;
    let score = match vectors {
        Vectors::Single(vectors) => score(py, vectors, order, weights, is_similarity),
        Vectors::Double(vectors) => score(py, vectors, order, weights, is_similarity),
    };
    score.map_err(|error| errors::InputError::new_err(error.to_string()))
}

/// `encoder` names the embedder, if the listener's `encode` is to be that.
#[pyfunction]
fn score(arguments: Vec<OsString>, rows: Option<NamedRows>, encoder: Option<String>) -> PyResult<Job> {
    Job::start(|caller, stop| {
        let mut scoring = caller.serving(Scoring::new(arguments), encoder);
        if let Some((name, rows)) = rows {
            scoring = scoring.rows(name, rows);
        }
        stop.cancels(async { scoring.run().await.map(Output::Scores) })
    })
}

/// `avoided` are further rows, as `rows` are for `score`.
#[pyfunction]
fn select(
    arguments: Vec<OsString>,
    rows: Option<NamedRows>,
    avoided: Option<NamedRows>,
    encoder: Option<String>,
) -> PyResult<Job> {
    Job::start(|caller, stop| {
        let scoring = caller.serving(Scoring::new(arguments), encoder);
        let scoring = rows.into_iter().fold(scoring, |scoring, (name, rows)| scoring.rows(name, rows));
        let scoring = avoided.into_iter().fold(scoring, |scoring, (name, rows)| scoring.avoiding(name, rows));
        stop.cancels(async { scoring.select().await.map(Output::Selection) })
    })
}

#[pyfunction]
fn embed(arguments: Vec<OsString>, texts: Vec<String>, encoder: Option<String>) -> PyResult<Job> {
    Job::start(|caller, stop| {
        let scoring = caller.serving(Scoring::new(arguments), encoder);
        stop.cancels(async { scoring.embed(texts).await.map(Output::Vectors) })
    })
}

/// `agents` has the code of each condition that the listener's `answer` is to answer.
#[pyfunction]
fn experiment(
    config: PathBuf,
    source: Option<String>,
    out: Option<PathBuf>,
    agents: Vec<Code>,
    redo: Vec<String>,
    switches: Switches,
) -> PyResult<Job> {
    Job::start(|caller, stop| {
        let mut experiment = Experiment::new(config).on_event(caller.events());
        experiment = source.into_iter().fold(experiment, Experiment::source);
        if let Some(out) = out {
            experiment = experiment.out(out);
        }
        for Code { condition, label, parts, files } in agents {
            experiment = experiment.agents(&condition, label, caller.agents(condition.clone()));
            experiment = experiment.made_of(&condition, parts, files);
        }
        experiment = redo.into_iter().fold(experiment, Experiment::redo);
        for (is_on, switch) in [
            (switches.offline, Experiment::offline as fn(_) -> _),
            (switches.generate_only, Experiment::generate_only),
            (switches.retry_failed, Experiment::retry_failed),
            (switches.accept_losses, Experiment::accept_losses),
            (switches.keep_answers, Experiment::keep_answers),
        ] {
            experiment = if is_on { switch(experiment) } else { experiment };
        }
        async { experiment.run_until(stop.requested()).await.map(Output::Results) }
    })
}

#[pyfunction]
fn read_table(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyAny>> {
    job::table(py, &py.detach(|| Table::read(path)).map_err(errors::raise)?)
}

/// Runs the command line, and returns its exit code.
#[pyfunction]
fn run(py: Python, arguments: Vec<OsString>) -> u8 {
    let code = py.detach(|| divlab::run(arguments));
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == code).unwrap_or(1)
}

#[pymodule]
mod _core {
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const DEFAULT_EMBEDDER: &str = divlab_embed::DEFAULT_MODEL;

    #[pymodule_export]
    use super::errors::{Error, InputError};
    #[pymodule_export]
    use super::job::{Job, Pending};
    #[pymodule_export]
    use super::{embed, experiment, read_table, run, score, select, vendi_score};
}
