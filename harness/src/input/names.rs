//! Column names. A name is also a path: `a.b` is a field of an object, `a[]` each item of an array, `a[0]` its first.
//! A field with a `*` in it, or written as `{a,b}`, stands for all the fields that fit, each in a row of its own.

use itertools::Itertools;

/// The column that tells which file a row is from.
pub const FILE: &str = "file";
/// A path may take this many steps, which bounds how deep a record is followed.
pub(super) const MAX_STEPS: usize = 128;

/// The column of the keys of records, and of the names of the fields that a pattern stands for.
pub(super) const KEY: &str = "key";

/// Headers come in any case, with stray spaces, and with spaces or hyphens for underscores.
pub(super) fn plain(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{200b}' | '\u{feff}'));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase();
    joined.replace("_.", ".").replace("._", ".").replace("_[", "[")
}

pub fn is_same_name(a: &str, b: &str) -> bool {
    plain(a) == plain(b)
}

/// The path to `key` in the object at `parent`.
pub(super) fn field(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.trim().to_owned() } else { format!("{parent}.{}", key.trim()) }
}

/// The paths of the values that give `path` its rows. For `a[].*.c`, these are `a[].` and `a[].*.`.
pub(super) fn row_prefixes(path: &str) -> impl Iterator<Item = &str> {
    ancestors(path).filter(|prefix| prefix.ends_with("[].") || prefix.rsplit('.').nth(1).is_some_and(is_pattern))
}

/// For `a.b[].c`, these are `a.` and `a.b[].`.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..=dot])
}

pub(super) fn is_pattern(field: &str) -> bool {
    field.contains('*') || field.starts_with('{') && field.ends_with('}')
}

/// Whether the field `key` is one of those that `pattern` stands for. Both are plain.
pub(super) fn fits(pattern: &str, key: &str) -> bool {
    if let Some(choices) = pattern.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        return choices.split(',').any(|choice| choice.trim_matches('_') == key);
    }
    let parts = pattern.split('*').collect_vec();
    let [first, middle @ .., last] = &parts[..] else { return pattern == key };
    let inside = key.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inside.and_then(|inside| middle.iter().try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// The column that has the names of the fields which the last pattern in `path` stands for.
pub(super) fn key_column(path: &str) -> String {
    match path.split(['.', '[']).filter(|field| is_pattern(field)).count() {
        ..=1 => KEY.to_owned(),
        nth => format!("{KEY}{nth}"),
    }
}

pub(super) fn steps(path: &str) -> usize {
    path.matches(['.', '[']).count()
}

/// How a path goes on below a value.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// The path ends at the value.
    End,
    Field,
    /// Those that fit this pattern.
    EachField(String),
    EachItem,
    Item(usize),
}

/// The step that `path` takes from the value at `here`, if it leads there. Both are plain.
pub(super) fn step_from(here: &str, path: &str) -> Option<Step> {
    let rest = path.strip_prefix(here)?;
    let index = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).map(|(index, _)| index);
    match index {
        Some("") => Some(Step::EachItem),
        Some(index) if let Ok(index) = index.parse() => Some(Step::Item(index)),
        _ if here.is_empty() || rest.starts_with('.') => {
            let field = rest.strip_prefix('.').unwrap_or(rest).split(['.', '[']).next().unwrap_or_default();
            Some(if is_pattern(field) { Step::EachField(field.to_owned()) } else { Step::Field })
        }
        _ => rest.is_empty().then_some(Step::End),
    }
}
