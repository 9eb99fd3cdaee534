//! Question files: JSON Lines with `id`, `category` and `text`.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::input::read_text;

const BUILT_IN: &str = include_str!("../../../datasets/questions.jsonl");
const MAX_MIB: u64 = 64;
const MAX_TEXT_CHARS: usize = 100_000;
const MAX_LABEL_CHARS: usize = 200;
const EXAMPLE: &str = r#"{"id": "q1", "category": "uses", "text": "What else could a spoon be for?"}"#;

/// The category of a question that names none.
const NO_CATEGORY: &str = "uncategorised";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Question {
    pub id: String,
    pub category: String,
    pub text: String,
}

impl Question {
    pub fn built_in() -> Result<Vec<Self>> {
        parse(Path::new("the built-in questions"), BUILT_IN)
    }

    pub fn read(path: &Path) -> Result<Vec<Self>> {
        parse(path, &read_text(path, MAX_MIB)?)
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

/// Whether `label` can name something in a table's cell and on one line of a message.
pub fn is_label(label: &str) -> bool {
    !label.is_empty()
        && label.trim() == label
        && label.chars().count() <= MAX_LABEL_CHARS
        && !label.contains(char::is_control)
}

/// Also takes objects that span lines, and an array of objects.
fn parse(path: &Path, text: &str) -> Result<Vec<Question>> {
    let mut questions = Vec::new();
    let mut line_of_id: HashMap<String, usize> = HashMap::new();
    let (mut rest, mut line) = (text, 1);
    let is_array = text.trim_start().starts_with('[');
    let is_between =
        |c: char| c.is_whitespace() || matches!(c, ',' | '\u{feff}' | '\u{1a}') || is_array && matches!(c, '[' | ']');
    if is_array && !text.trim_end().ends_with(']') {
        return Err(Error::in_file(path, "the array is never closed, so the file may be cut short"));
    }

    loop {
        let object = rest.trim_start_matches(is_between);
        line += rest[..rest.len() - object.len()].matches('\n').count();
        let mut objects = serde_json::Deserializer::from_str(object).into_iter::<Map<String, Value>>();
        let Some(fields) = objects.next() else { break };
        let fields = fields.map_err(|error| {
            let message = error.to_string();
            let reason = message.split(" at line ").next().unwrap_or_default();
            Error::at_line(
                path,
                line,
                format!("this is not a JSON object ({reason}); each line should be like {EXAMPLE}"),
            )
        })?;
        let question = to_question(&fields).map_err(|problem| Error::at_line(path, line, problem))?;
        if let Some(first) = line_of_id.insert(question.id.clone(), line) {
            let problem =
                format!("the id `{}` is already used on line {first}; give each question its own", question.id);
            return Err(Error::at_line(path, line, problem));
        }
        questions.push(question);
        line += object[..objects.byte_offset()].matches('\n').count();
        rest = &object[objects.byte_offset()..];
    }
    if questions.is_empty() {
        return Err(Error::in_file(path, format!("the file has no questions; add a line like {EXAMPLE}")));
    }
    Ok(questions)
}

fn to_question(fields: &Map<String, Value>) -> Result<Question, String> {
    let field = |name: &str| {
        let mut values = fields.iter().filter(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value);
        match (values.next(), values.next()) {
            (_, Some(_)) => Err(format!("`{name}` is given twice")),
            (None | Some(Value::Null), _) => Ok(None),
            (Some(Value::String(text)), _) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            (Some(Value::Number(number)), _) => Ok(Some(number.to_string())),
            _ => Err(format!("`{name}` must be text")),
        }
    };
    let required = |name: &str| {
        field(name)?.ok_or_else(|| format!("`{name}` is missing or empty; each line should be like {EXAMPLE}"))
    };
    let question = Question {
        id: required("id")?,
        category: field("category")?.unwrap_or_else(|| NO_CATEGORY.to_owned()),
        text: required("text")?,
    };
    if !is_label(&question.id) || !is_label(&question.category) {
        return Err(format!("`id` and `category` must each be one line of at most {MAX_LABEL_CHARS} characters"));
    }
    if question.text.chars().count() > MAX_TEXT_CHARS {
        return Err(format!("`text` is over the limit of {MAX_TEXT_CHARS} characters"));
    }
    Ok(question)
}
