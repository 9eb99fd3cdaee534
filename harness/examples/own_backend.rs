//! Runs a small study on a model of your own, and prints each condition's score.
//!
//! ```sh
//! cargo run --example own_backend
//! ```
//!
//! The model here only draws words from a list. Yours would call an API, or a whole system of agents.

use divlab::{Backend, BackendError, Error, Event, Experiment, Reply, Request};
use serde_json::json;

const CONFIG: &str = r#"
name = "own-backend"
seed = 1
rounds = 2
k = [3]
questions = { per_category = 1 }

[[models]]
name = "mine"
provider = "custom"
model = "word-list"
"#;

const THINGS: [&str; 8] = ["lamp", "kite", "drum", "ladder", "magnet", "garden", "mirror", "boat"];

struct WordList;

impl Backend for WordList {
    async fn reply(&self, request: Request) -> Result<Reply, BackendError> {
        // The study asks for an object with one list, of perspectives or of answers.
        let list = request.schema["properties"].as_object().and_then(|properties| properties.iter().next());
        let (name, schema) = list.ok_or_else(|| BackendError::Rejected("this is no request for a list".to_owned()))?;
        let count = schema["minItems"].as_u64().unwrap_or(1) as usize;
        let things = THINGS.iter().cycle().skip(request.seed as usize % THINGS.len()).take(count);
        let texts: Vec<String> = things.map(|thing| format!("Think of a {thing}.")).collect();
        Ok(Reply::new(json!({name: texts}).to_string()))
    }
}

/// The columns of `summary.csv` that are printed.
#[derive(serde::Deserialize)]
struct Point {
    condition: String,
    round: usize,
    scope: String,
    mean: f64,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let config = folder.path().join("experiment.toml");
    std::fs::write(&config, CONFIG)?;

    let experiment =
        Experiment::new(config).out(folder.path().join("run")).backend("mine", WordList).on_event(|event| {
            if let Event::Warning(warning) = event {
                eprintln!("warning: {warning}");
            }
        });
    let results = match experiment.run().await {
        Ok(results) => results,
        Err(Error::Incomplete { reasons, results, .. }) => {
            eprintln!("Only a part is finished: {}", reasons.join("; "));
            *results
        }
        Err(error) => return Err(error.into()),
    };
    for point in results.rows::<Point>("summary.csv")? {
        if point.round == 2 && point.scope == "cumulative" {
            println!("{:<10} {:.2}", point.condition, point.mean);
        }
    }
    Ok(())
}
