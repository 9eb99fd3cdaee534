//! `report.html`: one page that needs no other file, made from `report.json` and the figures.

mod explorer;
pub mod scenario;

use std::path::PathBuf;

pub use explorer::explorer;
use minijinja::Environment;
use minijinja::value::Serde;
pub use scenario::redraw as redraw_scenario;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::figures::Drawing;
use super::verdict::Verdict;
use super::{TextTable, agreement};
use crate::error::{Error, Result};
use crate::folder::{REPORT, REPORT_DATA, RunFolder, replace_with};
use crate::input::read_text;

const PAGE: &str = include_str!("page.html");
const PARTS: &str = include_str!("parts.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("explorer.js");
const MAX_DATA_MIB: u64 = 256;

/// A longer table is cut, and its CSV file has the rest.
const MAX_TABLE_ROWS: usize = 1000;

/// All that the page says, as text.
#[derive(Serialize)]
pub struct Report {
    pub name: String,
    pub verdicts: Vec<Value>,
    pub warnings: Vec<String>,
    pub main: TextTable,
    pub contrasts: Vec<TextTable>,
    pub checks: TextTable,
    pub cost: TextTable,
    /// Paragraphs.
    pub method: Vec<String>,
    pub settings: Vec<TextTable>,
    pub departures: Vec<String>,
    pub explorer: Value,
}

pub fn describe(verdict: &Verdict) -> Value {
    let Verdict { model, k, scope, outcome, .. } = verdict;
    json!({"model": model, "k": k, "scope": scope.to_string(), "outcome": outcome.to_string(), "grounds": verdict.grounds()})
}

impl Report {
    pub fn store(mut self, folder: &RunFolder) -> Result<()> {
        for table in self.contrasts.iter_mut().filter(|table| table.rows.len() > MAX_TABLE_ROWS) {
            table.note +=
                &format!(" These are the first {MAX_TABLE_ROWS} of {} rows; the CSV files have all.", table.rows.len());
            table.rows.truncate(MAX_TABLE_ROWS);
        }
        replace_with(&folder.path().join(REPORT_DATA), format!("{}\n", json!(self))).map(drop)
    }
}

/// Writes the page, if the folder has its data.
pub fn write(folder: &RunFolder, figures: &[Drawing]) -> Result<Option<PathBuf>> {
    let Some(data) = read(folder)? else { return Ok(None) };
    let agreement = folder.agreement().exists().then(|| agreement::read(&folder.agreement())).transpose()?;
    // git can check the script out with other line endings than a browser hashes.
    let script = SCRIPT.replace("\r\n", "\n");
    let context = json!({
        // With no `<` in it, no answer can end the element that holds the answers.
        "answers": data["explorer"].to_string().replace('<', "\\u003c"),
        "report": data,
        "agreement": agreement,
        "figures": figures.iter().map(|figure| json!({"caption": figure.caption, "svg": figure.svg})).collect::<Vec<_>>(),
        "script_hash": base64::Engine::encode(&base64::engine::general_purpose::STANDARD, Sha256::digest(&script)),
        "script": script,
    });
    render(folder, PAGE, context).map(Some)
}

fn read(folder: &RunFolder) -> Result<Option<Value>> {
    let path = folder.path().join(REPORT_DATA);
    path.exists()
        .then(|| serde_json::from_str(&read_text(&path, MAX_DATA_MIB)?).map_err(|_| damaged(folder)))
        .transpose()
}

fn render(folder: &RunFolder, template: &str, mut context: Value) -> Result<PathBuf> {
    context["style"] = STYLE.into();
    let mut environment = Environment::new();
    let page = environment
        .add_template("parts.html", PARTS)
        .and_then(|()| environment.render_named_str("page.html", template, Serde(&context)));
    let path = folder.path().join(REPORT);
    replace_with(&path, page.map_err(|_| damaged(folder))? + "\n")?;
    Ok(path)
}

fn damaged(folder: &RunFolder) -> Error {
    Error::in_file(
        &folder.path().join(REPORT_DATA),
        "this is damaged; running the experiment again with --offline rewrites it",
    )
}
