//! Whether an embedder can read some texts at all.

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::languages::{UNKNOWN_LANGUAGE, other_language, sample, untrained_script};
use super::{Embedder, Loaded, Source, read};
use crate::config::MULTILINGUAL_EMBEDDER;
use crate::error::{Error, Result};
use crate::text::opening;

const MOST_SAMPLED: usize = 5000;
/// Fewer unread texts than this move a score less than chance does.
const MOST_COLLAPSED: f64 = 0.05;

impl Embedder {
    /// Refuses `texts` that it cannot read.
    pub fn require_legible(&self, texts: &[&str]) -> Result<()> {
        let Some(fault) = self.illegibility(texts)? else { return Ok(()) };
        let choice = self.alternative();
        Err(Error::Input(format!(
            "{} {fault}, so no score would mean anything. Name an embedder that can read them, such as {choice}, with \
             --embedder or under [scoring]",
            self.label
        )))
    }

    /// Whether it is known not to read the script of `text`.
    pub fn cannot_read(&self, text: &str) -> bool {
        matches!(&self.source, Source::Local(Loaded::Own { model, .. }) if model.unknown_script(text).is_some())
    }

    /// What to try if it cannot read some texts.
    pub(super) fn alternative(&self) -> &'static str {
        if self.label.starts_with(MULTILINGUAL_EMBEDDER) { "one on a server" } else { MULTILINGUAL_EMBEDDER }
    }

    /// How a local model fails to read `texts`, if it does. It embeds those that it may fail on.
    pub fn illegibility(&self, texts: &[&str]) -> Result<Option<String>> {
        let Source::Local(Loaded::Own { model, .. }) = &self.source else { return Ok(None) };
        let all = sample(texts, MOST_SAMPLED);
        let scripts = all.iter().filter_map(|text| model.unknown_script(text)).collect_vec();
        if 2 * scripts.len() > all.len() {
            return Ok(Some(format!(
                "does not know the script of most texts ({})",
                scripts.iter().unique().join(", ")
            )));
        }
        if let Some(script) = untrained_script(&all).filter(|_| self.label.starts_with(MULTILINGUAL_EMBEDDER)) {
            return Ok(Some(format!("was not trained on the script of most texts ({script})")));
        }

        let mut suspects = all.iter().copied().filter(|text| !text.is_ascii()).collect_vec();
        self.embed(&suspects)?;
        suspects.retain(|text| !read(&self.store).is_truncated(text));
        // Texts get the very same vector only from the same tokens.
        let vectors = self.vectors(&suspects)?;
        let alike =
            vectors.outer_iter().map(|vector| vector.mapv(f32::to_bits).to_vec()).zip(suspects).into_group_map();
        let different =
            alike.into_values().map(|texts| texts.into_iter().unique_by(|text| letters(text)).collect_vec());
        let collapsed = different.filter(|texts| texts.len() > 1).sorted().collect_vec();
        let is_many = collapsed.iter().map(Vec::len).sum::<usize>() as f64 > MOST_COLLAPSED * all.len() as f64;
        let example = collapsed.first().filter(|_| is_many);
        Ok(example.map(|texts| {
            format!("reads different texts as the same, such as {} and {}", opening(texts[0]), opening(texts[1]))
        }))
    }

    /// A language of `texts` that it has not learnt, as far as its vocabulary or its name tells.
    pub(super) fn unknown_language(&self, texts: &[&str]) -> Option<String> {
        let Source::Local(Loaded::Own { model, .. }) = &self.source else { return None };
        let is_english = model.unknown_script("язык").is_some();
        let is_untrained =
            |language: &String| self.label.starts_with(MULTILINGUAL_EMBEDDER) && language == UNKNOWN_LANGUAGE;
        other_language(texts).filter(|language| is_english || is_untrained(language))
    }
}

/// What is left of a text once case, accents and spacing are set aside, as many tokenizers rightly do.
fn letters(text: &str) -> String {
    text.to_lowercase().nfkd().filter(|&c| !is_combining_mark(c) && !c.is_whitespace() && !c.is_control()).collect()
}
