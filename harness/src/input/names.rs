//! Column names. A name is also a path: `a.b` is a field of an object, `a[]` each item of an array, `a[0]` its first.

/// A path may take this many steps, which bounds how deep a record is followed.
pub(super) const MAX_STEPS: usize = 128;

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

/// For `a[].b[].c`, these are `a[].` and `a[].b[].`.
pub(super) fn array_prefixes(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices("[].").map(|(start, mark)| &path[..start + mark.len()])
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
        _ if here.is_empty() || rest.starts_with('.') => Some(Step::Field),
        _ => rest.is_empty().then_some(Step::End),
    }
}
