//! Prompts: text files with placeholders, each of which a user's own file can replace.

use std::collections::BTreeMap;
use std::path::Path;

use crate::config::{Checked, Problem, PromptsTable};
use crate::error::{Error, Result, suggest};
use crate::files::create_with;
use crate::input::{line_of, read_text};

const MAX_MIB: u64 = 1;

pub struct File {
    pub name: &'static str,
    pub built_in: &'static str,
    pub placeholders: &'static [&'static str],
    /// How many of those, from the first, it must hold.
    pub required: usize,
}

/// The [`File`] of that name in a folder under `harness/prompts`.
macro_rules! prompt {
    ($folder:literal, $name:expr, $placeholders:expr, $required:expr) => {
        $crate::models::prompts::File {
            name: $name,
            built_in: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/harness/prompts/", $folder, "/", $name)),
            placeholders: $placeholders,
            required: $required,
        }
    };
}
pub(crate) use prompt;

/// For each stem, a [`File`] in English and one in Japanese. It must hold the placeholders before any semicolon.
macro_rules! bilingual {
    ($folder:literal, $($stem:literal: [$($required:literal),* $(; $($optional:literal),*)?],)*) => {
        &[$(
            $crate::models::prompts::bilingual!(@file $folder, $stem, "-en.txt", [$($required),*], [$($($optional),*)?]),
            $crate::models::prompts::bilingual!(@file $folder, $stem, "-ja.txt", [$($required),*], [$($($optional),*)?]),
        )*]
    };
    (@file $folder:literal, $stem:literal, $end:literal, [$($required:literal),*], [$($optional:literal),*]) => {
        $crate::models::prompts::prompt!(
            $folder,
            concat!($stem, $end),
            &[$($required,)* $($optional,)*],
            <[&str]>::len(&[$($required),*])
        )
    };
}
pub(crate) use bilingual;

/// A named wording of built-in prompts. A released set never changes, since runs that used it must resume.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Set {
    pub name: &'static str,
    /// By name, the files in which it differs from [`Set::CLASSIC`].
    pub files: &'static [(&'static str, &'static str)],
}

impl Set {
    /// The first wording, from which the others differ.
    pub const CLASSIC: Self = Self { name: "classic", files: &[] };
}

/// The [`Set`] in a folder under `harness/prompts`, which has the set's name unless another is given.
macro_rules! prompt_set {
    ($set:literal, $($name:literal),*) => {
        $crate::models::prompts::prompt_set!($set in $set, $($name),*)
    };
    ($set:literal in $folder:literal, $($name:literal),*) => {
        $crate::models::prompts::Set {
            name: $set,
            files: &[$(($name, $crate::models::prompts::prompt!($folder, $name, &[], 0).built_in)),*],
        }
    };
}
pub(crate) use prompt_set;

/// Texts, by their files' names.
#[derive(Debug, Clone, Default)]
pub struct Templates {
    texts: BTreeMap<&'static str, String>,
    /// The set that they start from, unless that is the classic one.
    set: Option<Set>,
}

impl Templates {
    pub fn built_in(files: &[File], set: Set) -> Self {
        let texts = files.iter().map(|file| (file.name, file.built_in)).chain(set.files.iter().copied());
        Self {
            // git can check these out with Windows line endings, which must not change a prompt.
            texts: texts.map(|(name, text)| (name, text.trim().replace("\r\n", "\n"))).collect(),
            set: Some(set).filter(|&set| set != Set::CLASSIC),
        }
    }

    /// The user's own files, over the one of `sets` that a `[prompts]` table names.
    pub fn chosen(table: &PromptsTable, files: &[File], sets: &[Set], folder: &Path) -> Checked<Self> {
        let name = table.set.as_deref().unwrap_or(Set::CLASSIC.name);
        let set = sets.iter().find(|set| set.name == name).ok_or_else(|| {
            let advice = suggest(name, sets.iter().map(|set| set.name));
            Problem::new("prompts.set", format!("unknown set of prompts `{name}`; {advice}"))
        })?;
        let own = table.path.as_ref().map(|path| Self::read(&folder.join(path), files)).transpose()?;
        Ok(own.unwrap_or_default().over(&Self::built_in(files, *set)))
    }

    pub fn set(&self) -> Set {
        self.set.unwrap_or(Set::CLASSIC)
    }

    /// Only those that `folder` holds.
    pub fn read(folder: &Path, files: &[File]) -> Result<Self> {
        let entries = folder
            .read_dir()
            .map_err(|error| Error::in_file(folder, format!("cannot read this folder of prompts: {error}")))?;
        let mut names: Vec<String> =
            entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.retain(|name| !is_clutter(name) && !folder.join(name).is_dir());
        names.sort();
        let read = |name: &String| {
            let path = folder.join(name);
            // Passing over a misnamed file would silently run the built-in prompt.
            let file = files.iter().find(|file| file.name == name).ok_or_else(|| {
                Error::in_file(
                    &path,
                    format!("no prompt has this name; {}", suggest(name, files.iter().map(|file| file.name))),
                )
            })?;
            let text = read_text(&path, MAX_MIB)?;
            file.check(&path, &text)?;
            Ok((file.name, text.trim().to_owned()))
        };
        Ok(Self { texts: names.iter().map(read).collect::<Result<_>>()?, set: None })
    }

    /// These, and for the rest those of `base`.
    pub fn over(&self, base: &Self) -> Self {
        let texts = base.files().chain(self.files()).map(|(name, text)| (name, text.to_owned()));
        Self { texts: texts.collect(), set: base.set }
    }

    pub fn without(mut self, name: &str) -> Self {
        self.texts.remove(name);
        self
    }

    pub fn files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.texts.iter().map(|(name, text)| (*name, text.as_str()))
    }

    pub fn text(&self, name: &str) -> &str {
        self.texts.get(name).map_or("", String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.texts.contains_key(name)
    }

    /// The file `name`, with `values` for its placeholders.
    pub fn fill(&self, name: &str, values: &[(&str, &str)]) -> String {
        render(self.text(name), |wanted| {
            values.iter().find(|(name, _)| *name == wanted).map_or("", |(_, value)| value).to_owned()
        })
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        self.files().try_for_each(|(name, text)| create_with(&folder.join(name), format!("{text}\n")))
    }

    /// Writes every file into `prompts` in `folder`. Returns the table by which a config in `folder` names them.
    pub fn store(&self, folder: &Path) -> Result<PromptsTable> {
        self.write(&folder.join("prompts"))?;
        Ok(PromptsTable { set: Some(self.set().name.to_owned()), path: Some("prompts".into()) })
    }
}

impl File {
    fn check(&self, path: &Path, text: &str) -> Result<()> {
        let placeholders = self.placeholders;
        if let Some((start, name)) = placeholders_in(text).find(|(_, name)| !placeholders.contains(name)) {
            let advice = if placeholders.is_empty() {
                "this file takes none".to_owned()
            } else {
                suggest(name, placeholders.iter().copied())
            };
            return Err(Error::at_line(
                path,
                line_of(text, start),
                format!("unknown placeholder {{{name}}}; {advice}"),
            ));
        }
        let misspelt = placeholders
            .iter()
            .flat_map(|name| ["{{@}}", "{ @ }", "{ @}", "{@ }"].map(|form| (name, form.replace('@', name))));
        if let Some((start, name)) = misspelt.filter_map(|(name, form)| Some((text.find(&form)?, name))).min() {
            return Err(Error::at_line(
                path,
                line_of(text, start),
                format!("write {{{name}}} with single braces and no spaces"),
            ));
        }
        match placeholders[..self.required].iter().find(|name| placeholders_in(text).all(|(_, found)| found != **name))
        {
            Some(name) => Err(Error::in_file(path, format!("this must hold {{{name}}}, or the model never sees it"))),
            None => Ok(()),
        }
    }
}

/// What editors and file managers leave in a folder, and notes to oneself.
fn is_clutter(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with(['.', '#'])
        || name.starts_with("readme")
        || ["~", ".bak", ".orig", ".ini", ".db"].iter().any(|end| name.ends_with(end))
}

/// Each `{word}`, with its offset. Other braces, such as those of a JSON example, are text.
pub fn placeholders_in(template: &str) -> impl Iterator<Item = (usize, &str)> {
    template.match_indices('{').filter_map(|(start, _)| {
        let rest = &template[start + 1..];
        let (name, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic() && c != '_')?);
        (!name.is_empty() && after.starts_with('}')).then_some((start, name))
    })
}

/// Substitutes in one pass, so that braces in a question or an answer stay text.
pub fn render(template: &str, value: impl Fn(&str) -> String) -> String {
    let mut prompt = String::new();
    let mut copied = 0;
    for (start, name) in placeholders_in(template) {
        prompt.push_str(&template[copied..start]);
        prompt.push_str(&value(name));
        copied = start + name.len() + 2;
    }
    prompt + &template[copied..]
}
