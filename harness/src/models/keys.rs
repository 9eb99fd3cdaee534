//! API keys, from the environment or a `.env` file.

use std::io::Cursor;
use std::path::Path;

use crate::config::KeyVariable;
use crate::error::{Error, Result};
use crate::input::read_text;

/// Looks in the environment, then in `.env` beside the config, then in `.env` in the working folder.
pub fn find(variable: Option<&KeyVariable>, model: &str, config_folder: &Path) -> Result<Option<String>> {
    let Some(KeyVariable { name, required }) = variable else { return Ok(None) };
    let tidy = |key: String| Some(key.trim().to_owned()).filter(|key| !key.is_empty());
    let mut key = std::env::var(name).ok().and_then(tidy);
    for path in [config_folder.join(".env"), ".env".into()] {
        if key.is_none() && path.is_file() {
            // The parser's errors quote their line, so they are dropped and never shown.
            let text = read_text(&path, 1)?;
            let entries =
                text.lines().flat_map(|line| dotenvy::from_read_iter(Cursor::new(with_plain_dollars(line))).flatten());
            key = entries.filter(|(found, _)| found == name).last().and_then(|(_, key)| tidy(key));
        }
    }
    if key.is_none() && *required {
        return Err(Error::Input(format!(
            "the model `{model}` needs a key; set {name} in the environment, or write {name}=… in a file named .env"
        )));
    }
    Ok(key)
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
