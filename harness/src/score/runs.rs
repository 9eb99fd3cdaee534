//! The answers in run folders, as one table.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::input::{RUN_MARK, Row, Table, read_text};
use crate::run::RunFolder;

/// The column of the questions' texts. Two runs may give one id to different questions.
pub const QUESTION: &str = "question";

const MAX_MIB: u64 = 1024;

/// A name for the `folders` together, and their answers as JSON Lines.
pub fn read(folders: &[PathBuf]) -> Result<(String, Vec<u8>)> {
    let whole = folders.iter().map(|folder| folder.canonicalize().unwrap_or(folder.clone())).collect_vec();
    if let Some(twice) = whole.iter().duplicates().next() {
        return Err(Error::in_file(twice, "this run is named twice, so its answers would count double"));
    }
    let mut names = whole.iter().map(|it| it.file_name().unwrap_or_default().to_string_lossy()).collect_vec();
    if !names.iter().all_unique() {
        names = folders.iter().map(|folder| folder.to_string_lossy()).collect();
    }
    let rows: String = folders.iter().zip(&names).map(|(folder, name)| rows_of(folder, name)).try_collect()?;
    Ok((names.join("+"), rows.into()))
}

fn rows_of(folder: &Path, name: &str) -> Result<String> {
    let run = RunFolder::new(folder);
    let (answers, questions) = (run.file("answers.jsonl"), run.inputs().join("questions.jsonl"));
    if !answers.is_file() || !questions.is_file() {
        let problem = match questions.is_file() {
            true => "this run has not written its answers yet; `divlab experiment` does that, even with --offline",
            false => "this is no run folder of a study; name only such folders, or only files",
        };
        return Err(Error::in_file(folder, problem));
    }
    let table = Table::read_own(&questions, MAX_MIB, &["id", "text"])?;
    let entry = |row: Row| Ok((row.text(table.column("id")?)?, row.text(table.column("text")?)?));
    let texts: HashMap<String, String> = table.rows().map(entry).collect::<Result<_>>()?;

    let with_columns = |line: &str| {
        let mut row: Map<String, Value> = serde_json::from_str(line).ok()?;
        let question = texts.get(row.get("question_id")?.as_str()?)?;
        let added = [("run", json!(name)), (QUESTION, json!(question)), (RUN_MARK, json!(true))];
        row.extend(added.map(|(column, value)| (column.to_owned(), value)));
        Some(format!("{}\n", Value::Object(row)))
    };
    let problem = "this is no answer to one of the run's questions; run the experiment with --offline to write it anew";
    let lines = read_text(&answers, MAX_MIB)?;
    let lines = (1..).zip(lines.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(number, line)| with_columns(line).ok_or_else(|| Error::at_line(&answers, number, problem))).collect()
}
