//! Mistakes in a config, and the lines they stand on. A line's text is never quoted: it could hold a key.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::code::FunctionCode;
use super::{DEFAULT_SCENARIO, STORED_HEADING};
use crate::error::{Error, suggest};
use crate::input::{line_of, read_text};
use crate::text::is_label;

const TOP_LEVEL_KEYS: [&str; 9] =
    ["scenario", "seed", "rounds", "k", "replicates", "conditions", "min_words", "max_calls", "max_cost"];

const MAX_MIB: u64 = 1;

/// A TOML file that has been read, but not checked.
pub struct ConfigText {
    /// Names the file in messages, and is where its relative paths start from.
    pub path: PathBuf,
    pub source: String,
    /// The conditions that a library caller's functions answer, with the code of each.
    pub functions: BTreeMap<String, FunctionCode>,
    /// The run folder, if the user names one. A run that has begun there keeps the defaults that it began with.
    pub out: Option<PathBuf>,
}

pub enum Problem {
    /// What is wrong with the value at a dotted path, such as `models.0.temperature`.
    Value { key: String, message: String },
    /// In a file that the config names.
    Elsewhere(Error),
}

pub type Checked<T> = Result<T, Problem>;

impl ConfigText {
    pub fn new(path: impl Into<PathBuf>, source: String) -> Self {
        Self { path: path.into(), source, functions: BTreeMap::new(), out: None }
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        Ok(Self::new(path, read_text(path, MAX_MIB)?))
    }

    /// Whether this is the copy that a run folder keeps.
    pub fn is_stored(&self) -> bool {
        self.source.starts_with(STORED_HEADING)
    }

    /// One value, whatever may be wrong with the rest.
    pub fn value<T: DeserializeOwned>(&self, table: &str, key: &str) -> Option<T> {
        self.source.parse::<toml::Table>().ok()?.get(table)?.get(key)?.clone().try_into().ok()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn scenario(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Head {
            scenario: Option<String>,
        }
        let head: Head = toml::from_str(&self.source).map_err(|error| self.explain(&error, |_| None))?;
        Ok(head.scenario.unwrap_or_else(|| DEFAULT_SCENARIO.to_owned()))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.deserialize(self.tree()?)
    }

    /// Its values with their places, for a reader that rewrites some before it [deserializes](Self::deserialize) them.
    pub fn tree(&self) -> Result<Spanned<DeTable<'_>>, Error> {
        DeTable::parse(&self.source).map_err(|error| self.explain(&error, |_| None))
    }

    pub fn deserialize<T: DeserializeOwned>(&self, tree: Spanned<DeTable>) -> Result<T, Error> {
        let accepts = |source: String| {
            toml::from_str::<T>(&source).err().is_none_or(|error| !error.message().starts_with("unknown field"))
        };
        let right_place = |key: &str| {
            if TOP_LEVEL_KEYS.contains(&key) && accepts(format!("{key} = 0")) {
                return Some("at the top of the file, above the first [table]".to_owned());
            }
            let table = self.scenario().ok()?;
            accepts(format!("[{table}]\n{key:?} = 0")).then(|| format!("under [{table}]"))
        };
        T::deserialize(toml::de::Deserializer::from(tree)).map_err(|error| self.explain(&error, right_place))
    }

    /// Rewords the parser's error in a config's terms. `right_place` tells where a misplaced key belongs.
    fn explain(&self, error: &toml::de::Error, right_place: impl Fn(&str) -> Option<String>) -> Error {
        let Self { path, source, .. } = self;
        let message = match (error.message().split_once("string \""), error.message().rsplit_once("\", expected")) {
            (Some((before, _)), Some((_, after))) => format!("{before}text, expected{after}"),
            _ => error.message().trim().to_owned(),
        };
        let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        let problem = match quoted[..] {
            [name, ..]
                if message.starts_with("unknown field") && ["api_key", "key", "apikey", "token"].contains(&name) =>
            {
                "a key must not stand in a file; put it in an environment variable, and name that in `api_key_env`"
                    .to_owned()
            }
            [name, ref known @ ..] if message.starts_with("unknown field") => match right_place(name) {
                Some(place) => format!("`{name}` belongs {place}"),
                None => format!("unknown key `{name}`; {}", suggest(name, known.iter().copied())),
            },
            [name, ref known @ ..] if message.starts_with("unknown variant") => {
                format!("unknown value `{name}`; {}", suggest(name, known.iter().copied()))
            }
            [name] if message.starts_with("missing field") => format!("the key `{name}` is missing"),
            _ if error
                .span()
                .and_then(|span| source.get(span.start..))
                .is_some_and(|rest| rest.starts_with(['“', '”', '‘', '’'])) =>
            {
                "these are typographic quotes; use straight ones (\")".to_owned()
            }
            _ if error
                .span()
                .and_then(|span| source.lines().nth(line_of(source, span.start) - 1))
                .is_some_and(|line| line.contains('\u{a0}')) =>
            {
                "this line holds a no-break space; replace it with a plain one".to_owned()
            }
            _ => (message.replace(
                "map, expected a sequence",
                "one table, expected a list of them, as in [[models]] or [[condition]]",
            ))
            .replace(
                "map, expected a string",
                "a table, expected a name; a condition of your own is a [[condition]], without the s",
            )
            .replace("a sequence", "a list in [brackets]")
            .replace("f64", "a number")
            .replace("i64", "a whole number")
            .replace("u8", "a whole number from 0 to 255")
            .replace("usize", "u64")
            .replace("u32", "u64")
            .replace("u64", "a whole number that is not negative"),
        };
        match error.span().filter(|span| span.end > 0) {
            Some(span) => Error::at_line(path, line_of(source, span.start), problem),
            None => Error::in_file(path, problem),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Elsewhere(error)
    }
}

impl Problem {
    pub fn new(key: &str, message: impl Display) -> Self {
        Self::Value { key: key.to_owned(), message: message.to_string() }
    }

    pub fn within(self, table: impl Display) -> Self {
        match self {
            Self::Value { key, message } => Self::Value { key: format!("{table}.{key}"), message },
            elsewhere => elsewhere,
        }
    }

    /// Gives the message alone, for a value that came from the command line.
    pub fn unplaced(self) -> Error {
        match self {
            Self::Value { message, .. } => Error::Input(message),
            Self::Elsewhere(error) => error,
        }
    }

    /// Points at the key's line or, if the file lacks that key, at its table's.
    pub fn locate(self, ConfigText { path, source, .. }: &ConfigText) -> Error {
        let Self::Value { key, message } = self else { return self.unplaced() };
        let root = DeTable::parse(source).ok().map(|root| DeValue::Table(root.into_inner()));
        let (mut value, mut offset) = (root.as_ref(), None);
        for step in key.split('.') {
            let inner = value
                .and_then(|value| step.parse::<usize>().map_or_else(|_| value.get(step), |index| value.get(index)));
            offset = inner.map(|inner| inner.span().start).or(offset);
            value = inner.map(Spanned::get_ref);
        }
        match offset {
            Some(offset) => Error::at_line(path, line_of(source, offset), message),
            None => Error::in_file(path, message),
        }
    }
}

pub fn require(holds: bool, key: &str, message: impl Display) -> Checked<()> {
    if holds { Ok(()) } else { Err(Problem::new(key, message)) }
}

pub fn require_name(name: &str) -> Checked<()> {
    require(is_label(name), "name", "`name` must be one short line of text, with no space at either end")
}

/// An absent value passes.
pub fn require_within<T: PartialOrd + Display>(key: &str, value: Option<T>, range: RangeInclusive<T>) -> Checked<()> {
    value.map_or(Ok(()), |value| {
        require(
            range.contains(&value),
            key,
            format!("`{key}` is {value}, but must be from {} to {}", range.start(), range.end()),
        )
    })
}

pub fn require_distinct<T: PartialEq + Display>(key: &str, values: &[T]) -> Checked<()> {
    require(!values.is_empty(), key, format!("`{key}` is empty; list at least one"))?;
    match values.iter().enumerate().find(|(index, value)| values[..*index].contains(value)) {
        Some((_, value)) => Err(Problem::new(key, format!("`{key}` lists {value} twice"))),
        None => Ok(()),
    }
}

/// A key that would be silently ignored is a mistake.
pub fn refuse_keys(owner: &str, keys: &[(&str, bool)]) -> Checked<()> {
    keys.iter()
        .try_for_each(|&(key, is_set)| require(!is_set, key, format!("remove `{key}`, which is only for {owner}")))
}
