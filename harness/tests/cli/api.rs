//! The public Rust API, as a caller's own program uses it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use divlab::{Backend, BackendError, Error, Event, Experiment, Reply, Request, Role, Stopped};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::lab::{ANSWERS_PER_QUESTION, CALLS_PER_QUESTION, CONFIG, Lab};
use crate::mock::Mock;

/// Answers once it gets a permit.
#[derive(Clone)]
struct Model {
    calls: Arc<AtomicUsize>,
    permits: Arc<Semaphore>,
}

impl Model {
    fn with_permits(permits: usize) -> Self {
        Self { calls: Arc::default(), permits: Arc::new(Semaphore::new(permits)) }
    }
}

impl Backend for Model {
    async fn reply(&self, request: Request) -> Result<Reply, BackendError> {
        self.calls.fetch_add(1, SeqCst);
        self.permits.acquire().await.unwrap().forget();
        assert_eq!((request.model.as_str(), request.messages.last().unwrap().role), ("m-1", Role::User));
        let (name, list) = request.schema["properties"].as_object().unwrap().iter().next().unwrap();
        let texts: Vec<String> =
            (0..list["minItems"].as_u64().unwrap()).map(|n| format!("Text {} {n}", request.seed)).collect();
        Ok(Reply::new(json!({name: texts}).to_string()).tokens(1000, 0))
    }
}

/// Two questions for the custom model `m`, scored with vectors from `mock`.
fn lab_with(mock: &Mock) -> Lab {
    let lab = Lab::new(mock, 2);
    lab.edit(CONFIG, "openai-compatible", "custom")
        .edit(CONFIG, &format!("base_url = \"{}\"", mock.url()), "prices = { input = 1000, output = 0 }")
        .embed_with(mock);
    lab
}

fn experiment(lab: &Lab, model: &Model) -> Experiment {
    Experiment::new(lab.path(CONFIG)).out(lab.path("results/test")).backend("m", model.clone())
}

#[tokio::test(flavor = "current_thread")]
async fn a_caller_runs_a_study_on_its_own_backend_and_resumes_it_past_a_limit() {
    #[derive(serde::Deserialize)]
    struct Score {
        vendi: f64,
    }
    let mock = Mock::good();
    let lab = lab_with(&mock);
    let model = Model::with_permits(1000);
    lab.run_setting("max_calls = 12");
    // Spawning shows that the future can move between threads.
    let stopped = tokio::spawn(experiment(&lab, &model).generate_only().run()).await.unwrap();
    let Err(Error::Incomplete { stopped: Some(Stopped::Limit), results, .. }) = stopped else { panic!("{stopped:?}") };
    assert_eq!(results.rows::<serde_json::Value>("answers.jsonl").unwrap().len(), ANSWERS_PER_QUESTION);
    assert_eq!((results.new_calls, results.cost), (12, Some(12.0)));

    let notes = Arc::new(Mutex::new(Vec::new()));
    let keep_notes = {
        let notes = notes.clone();
        move |event| notes.lock().unwrap().extend(if let Event::Note(note) = event { Some(note) } else { None })
    };
    lab.edit(CONFIG, "max_calls = 12", "");
    let results = experiment(&lab, &model).on_event(keep_notes).run().await.unwrap();
    assert_eq!(model.calls.load(SeqCst), 2 * CALLS_PER_QUESTION);
    assert!(notes.lock().unwrap()[0].starts_with("Resuming the run") && results.warnings[0].contains("no conclusion"));
    let scores: Vec<String> =
        results.rows::<Score>("scores.csv").unwrap().iter().map(|row| format!("{:.6}", row.vendi)).collect();
    assert_eq!(scores, lab.csv("scores.csv").iter().map(|row| row["vendi"].clone()).collect::<Vec<_>>());
    assert_eq!(scores.len(), 2 * 3 * 2 * 2);

    lab.experiment(&["--offline"]).succeeds();
    lab.experiment(&[]).fails(2, &["`custom`", "Rust program"]);
}

#[tokio::test]
async fn dropping_the_future_stops_the_run_and_keeps_the_replies_in_flight() {
    let mock = Mock::good();
    let lab = lab_with(&mock);
    let model = Model::with_permits(0);
    let running = tokio::spawn(experiment(&lab, &model).generate_only().run());
    while model.calls.load(SeqCst) < 2 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    running.abort();
    assert!(running.await.unwrap_err().is_cancelled());
    model.permits.add_permits(1000);
    while !lab.path("results/test/usage.csv").exists() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    assert_eq!((model.calls.load(SeqCst), lab.records().len()), (2, 2));
}

#[tokio::test]
async fn a_mistake_in_the_config_or_in_a_backends_name_is_an_input_error() {
    let mock = Mock::good();
    let lab = lab_with(&mock);
    let model = Model::with_permits(0);
    let misnamed = experiment(&lab, &model).backend("n", model.clone()).run().await;
    assert!(matches!(&misnamed, Err(Error::Input(message)) if message.contains("given for `n`")), "{misnamed:?}");
    lab.edit(CONFIG, "rounds = 2", "rounds = 0");
    let refused = experiment(&lab, &model).run().await;
    assert!(matches!(&refused, Err(Error::Input(message)) if message.contains("line 3")), "{refused:?}");
}
