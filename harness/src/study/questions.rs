//! Questions, from any table that has a column of text.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use divlab_llm::Address;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::events::Events;
use crate::input::{Column, Format, Reading, Row, Table, Wanted};
use crate::text::{MAX_LABEL_CHARS, is_label};

const BUILT_IN: &str = include_str!("../../../datasets/questions.jsonl");
const MAX_MIB: u64 = 64;

/// The category of a question that names none.
const NO_CATEGORY: &str = "uncategorised";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Question {
    pub id: String,
    pub category: String,
    pub text: String,
    /// If there are any, the first k are used, and no model is asked for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub perspectives: Vec<String>,
}

/// What a file calls its columns, where that is not one of the usual names.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuestionColumns {
    id: Option<String>,
    category: Option<String>,
    text: Option<String>,
    perspectives: Option<String>,
}

impl QuestionColumns {
    fn with_usual_names(&self) -> [(Option<&str>, &'static [&'static str]); 4] {
        [
            (self.id.as_deref(), &["id", "question_id"]),
            (self.category.as_deref(), &["category"]),
            (self.text.as_deref(), &["text", "question", "prompt"]),
            (self.perspectives.as_deref(), &["perspectives"]),
        ]
    }

    fn wanted(&self) -> Wanted {
        let [id, category, text, perspectives] =
            self.with_usual_names().map(|(named, usual)| named.map_or(usual.to_vec(), |name| vec![name]));
        Wanted::columns([id, category, perspectives].concat()).with_text(&text)
    }
}

impl Question {
    pub fn built_in() -> Result<Vec<Self>> {
        Self::of_json_lines("the built-in questions", BUILT_IN.to_owned())
    }

    /// Those that a config lists.
    pub fn of_texts(texts: &[String]) -> Result<Vec<Self>> {
        Self::of_json_lines("the list of questions", texts.iter().map(|text| json!({"text": text})).join("\n"))
    }

    fn of_json_lines(name: &str, lines: String) -> Result<Vec<Self>> {
        let reading = Reading { format: Some(Format::Json), ..Reading::default() };
        let (name, columns) = (Path::new(name), QuestionColumns::default());
        of_table(&Table::parse(name, lines.into(), &reading, &columns.wanted(), &Events::default())?, &columns)
    }

    pub fn read(path: &Path, reading: &Reading, columns: &QuestionColumns, events: &Events) -> Result<Vec<Self>> {
        of_table(&Table::read(path, MAX_MIB, reading, &columns.wanted(), events)?, columns)
    }

    pub fn address(&self) -> Address {
        Address::default().with("question", self.id.as_str())
    }

    /// The first `limit` of each category, so that raising the limit only adds questions.
    pub fn first_of_each_category(mut questions: Vec<Self>, limit: usize) -> Vec<Self> {
        let mut taken: HashMap<String, usize> = HashMap::new();
        questions.retain(|question| {
            *taken.entry(question.category.clone()).and_modify(|taken| *taken += 1).or_insert(1) <= limit
        });
        questions
    }
}

fn of_table(table: &Table, columns: &QuestionColumns) -> Result<Vec<Question>> {
    if table.is_empty() {
        let example = r#"{"id": "q1", "category": "uses", "text": "What else could a spoon be for?"}"#;
        return Err(table.fault(format!("the file has no questions; add a line like {example}")));
    }
    let [id, category, text, perspectives] = columns
        .with_usual_names()
        .map(|(named, usual)| named.map_or_else(|| table.find(usual), |name| table.column(name).map(Some)));
    let (id, category, perspectives) = (id?, category?, perspectives?);
    let text = text?.ok_or_else(|| {
        let advice = "name it under [questions], as in `columns = { text = \"…\" }`";
        table.fault(format!("no column is called text, question or prompt; {advice}; {}", table.choices("text")))
    })?;

    let mut rows_by_id: HashMap<String, Row> = HashMap::new();
    let question = |row| {
        let text = Row::text(row, text)?;
        let question = Question {
            // Made from the text, so that sorting the file or adding to it changes no id.
            id: id.map_or_else(|| Ok(format!("q-{}", hex::encode(&Sha256::digest(&text)[..5]))), |id| row.text(id))?,
            category: row.optional(category)?.unwrap_or_else(|| NO_CATEGORY.to_owned()),
            perspectives: perspectives.map_or(Ok(Vec::new()), |column| perspectives_in(row, column))?,
            text,
        };
        if !is_label(&question.id) || !is_label(&question.category) {
            return Err(
                row.fault(format!("`id` and `category` must each be one line of at most {MAX_LABEL_CHARS} characters"))
            );
        }
        match (rows_by_id.insert(question.id.clone(), row).map(Row::place), id) {
            (None, _) => Ok(question),
            (Some(first), None) => Err(row.fault(format!("this question is already on {first}; remove one"))),
            (Some(first), Some(_)) => {
                Err(row
                    .fault(format!("the id `{}` is already used on {first}; give each question its own", question.id)))
            }
        }
    };
    table.rows().map(question).collect()
}

/// A list, or a cell with one on each line or with bars between them.
fn perspectives_in(row: Row, column: Column) -> Result<Vec<String>> {
    let list = match row.list(column)? {
        Some(list) => list,
        None => {
            let cell = row.optional(column)?.unwrap_or_default();
            cell.split(['\n', '|']).map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned).collect()
        }
    };
    if list.iter().map(|text| text.to_lowercase()).collect::<HashSet<_>>().len() < list.len() {
        return Err(row.fault_in(column, "lists one twice"));
    }
    Ok(list)
}
