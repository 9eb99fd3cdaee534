//! API keys, from the environment or a `.env` file.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use divlab_llm::http::without_key;
use itertools::Itertools;

use crate::config::KeyVariable;
use crate::error::{Error, Result};
use crate::input::read_text;

/// A shorter value is a placeholder, which may well be a word of an answer.
const SHORTEST_KEY: usize = 12;
const KEY_NAME_ENDS: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASSWORD"];

/// The keys that a user's program may have read, and so may repeat in an error.
pub struct KnownKeys(Vec<String>);

impl KnownKeys {
    pub fn find(config_folder: &Path) -> Self {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let in_files = env_files(config_folder).flat_map(|path| entries(&path)).flatten();
        let is_key = |name: &str| KEY_NAME_ENDS.iter().any(|end| name.to_uppercase().ends_with(end));
        let keys = variables.chain(in_files).filter(|(name, _)| is_key(name)).map(|(_, key)| key.trim().to_owned());
        // One key may be a part of another, so the longest goes first.
        Self(keys.filter(|key| key.len() >= SHORTEST_KEY).sorted_by_key(String::len).rev().collect())
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, key| without_key(&text, key))
    }
}

/// Looks in the environment, then in `.env` beside the config, then in `.env` in the working folder.
pub fn find(variable: Option<&KeyVariable>, model: &str, config_folder: &Path) -> Result<Option<String>> {
    let Some(KeyVariable { name, required }) = variable else { return Ok(None) };
    let tidy = |key: String| Some(key.trim().to_owned()).filter(|key| !key.is_empty());
    let mut key = std::env::var(name).ok().and_then(tidy);
    for path in env_files(config_folder) {
        if key.is_none() {
            key = entries(&path)?.into_iter().rfind(|(found, _)| found == name).and_then(|(_, key)| tidy(key));
        }
    }
    if key.is_none() && *required {
        return Err(Error::Input(format!(
            "the model `{model}` needs a key; set {name} in the environment, or write {name}=… in a file named .env"
        )));
    }
    Ok(key)
}

fn env_files(config_folder: &Path) -> impl Iterator<Item = PathBuf> {
    [config_folder.join(".env"), ".env".into()].into_iter().filter(|path| path.is_file())
}

fn entries(path: &Path) -> Result<Vec<(String, String)>> {
    // The parser's errors quote their line, so they are dropped and never shown.
    let parse = |line| dotenvy::from_read_iter(Cursor::new(with_plain_dollars(line))).flatten();
    Ok(read_text(path, 1)?.lines().flat_map(parse).collect())
}

/// Keys hold dollar signs, and the parser would take what follows one for a variable's name. So only `${NAME}` is
/// replaced, as in python-dotenv, and `$NAME` at the start of a value.
fn with_plain_dollars(line: &str) -> String {
    let value = line.split_once('=').map_or("", |(_, value)| value.trim_start());
    if value.starts_with('\'') || value.trim_start_matches('"').starts_with('$') {
        return line.to_owned();
    }
    line.replace("\\$", "$").replace('$', "\\$").replace("\\${", "${")
}
