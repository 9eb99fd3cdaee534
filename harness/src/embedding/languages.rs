//! Chooses the embedder for a user who has named none. The usual one reads only English.

use std::sync::LazyLock;

use divlab_embed::DEFAULT_MODEL;
use itertools::Itertools;
use rayon::prelude::*;
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;
use whatlang::{Detector, Lang, Script};

use crate::config::MULTILINGUAL_EMBEDDER;
use crate::events::Events;

const MOST_SAMPLED: usize = 2000;
/// A language cannot be told from less, so shorter texts are joined.
const PASSAGE_BYTES: usize = 200;
/// A few texts in another script do not outweigh the better embedder for all the rest.
const MOST_IN_OTHER_SCRIPTS: f64 = 0.02;
/// The same for other languages, which are now and then told wrongly.
const MOST_IN_OTHER_LANGUAGES: f64 = 0.1;
const FEWEST_WORDS_WITHOUT_GRAMMAR: usize = 20;
/// A language is told mostly by its little words, which a list of such short phrases lacks.
const MOST_WORDS_OF_A_PHRASE: usize = 3;
const LITTLE_WORDS: &str =
    "a an and are as at be by for from has have i in into is it of on or that the their to was we with you your";

/// Stands for any language that cannot be named, such as Swahili.
pub(super) const UNKNOWN_LANGUAGE: &str = "a language that divlab cannot name";

/// A name of several words, such as Los Angeles, says nothing of the language around it.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\p{Lu}\pL+(?: (?:(?:d[aeiu]|del|l[ae]|v[ao]n|bin|al) )?\p{Lu}\pL+)+").expect("a valid pattern")
});

/// It says so if it chooses the multilingual one.
pub fn default_model_for(texts: &[&str], events: &Events) -> &'static str {
    let Some(language) = other_language(texts) else { return DEFAULT_MODEL };
    events.note(format!("Some texts are in {language}, so all are embedded with {MULTILINGUAL_EMBEDDER}."));
    MULTILINGUAL_EMBEDDER
}

/// A language or a script other than English that many of `texts` are in.
pub(super) fn other_language(texts: &[&str]) -> Option<String> {
    let texts = sample(texts, MOST_SAMPLED);
    let scripts =
        texts.iter().filter_map(|text| whatlang::detect_script(text)).filter(|&script| script != Script::Latin);
    let script =
        commonest(scripts.map(|script| format!("the {} script", script.name())), texts.len(), MOST_IN_OTHER_SCRIPTS);
    let mut passages = vec![String::new()];
    for text in texts.iter().filter(|text| !text.contains("```")) {
        let text = &*NAME.replace_all(text, "");
        match passages.last_mut().filter(|passage| passage.len() < PASSAGE_BYTES) {
            Some(passage) => passage.extend([text, "\n"]),
            None => passages.push(format!("{text}\n")),
        }
    }
    let languages = passages.iter().filter_map(|passage| language_of(passage)).map(str::to_owned);
    commonest(languages, passages.len(), MOST_IN_OTHER_LANGUAGES).or(script)
}

/// `None` for English, and where it is in doubt. What is taken for Latin is nearly always technical English.
fn language_of(passage: &str) -> Option<&'static str> {
    let passage = &passage[..passage.floor_char_boundary(10 * PASSAGE_BYTES)];
    let guess = whatlang::detect(passage).filter(|guess| ![Lang::Eng, Lang::Lat].contains(&guess.lang()))?;
    let has_accents = 100 * passage.chars().filter(|c| c.is_alphabetic() && !c.is_ascii()).count() > passage.len();
    if !has_accents && passage.unicode_words().count() <= MOST_WORDS_OF_A_PHRASE * passage.lines().count() {
        return None;
    }
    // Close kin, such as Spanish and Portuguese, make a guess unsure although it is surely not English.
    let against_english = Detector::with_allowlist(vec![Lang::Eng, guess.lang()]).detect(passage);
    let is_not_english = against_english.is_some_and(|it| it.is_reliable());
    if guess.is_reliable() || has_accents && is_not_english {
        return Some(guess.lang().eng_name());
    }
    has_no_english_grammar(passage).then_some(UNKNOWN_LANGUAGE)
}

/// Whether it has sentences, and none of the little words that English ones need.
fn has_no_english_grammar(passage: &str) -> bool {
    let is_sentence =
        |line: &&str| line.ends_with(['.', '?', '!']) && line.split(' ').count() > 3 && !line.contains(',');
    let words = passage.lines().filter(is_sentence).flat_map(str::unicode_words).count();
    words >= FEWEST_WORDS_WITHOUT_GRAMMAR
        && passage.to_lowercase().unicode_words().all(|word| LITTLE_WORDS.split(' ').all(|little| little != word))
}

/// A script of most `texts` that the multilingual embedder has tokens for, but was not trained on.
pub(super) fn untrained_script(texts: &[&str]) -> Option<String> {
    use Script::{Bengali, Ethiopic, Gurmukhi, Kannada, Khmer, Malayalam, Oriya, Sinhala, Tamil, Telugu};
    let untrained = [Bengali, Ethiopic, Gurmukhi, Kannada, Khmer, Malayalam, Oriya, Sinhala, Tamil, Telugu];
    let scripts = texts.iter().filter_map(|text| whatlang::detect_script(text)).filter(|it| untrained.contains(it));
    commonest(scripts.map(|script| script.name().to_owned()), texts.len(), 0.5)
}

/// The commonest of `names`, if they are over this `share` of `all`.
fn commonest(names: impl Iterator<Item = String>, all: usize, share: f64) -> Option<String> {
    let counts = names.counts();
    let is_many = counts.values().sum::<usize>() as f64 > share * all as f64;
    counts.into_iter().map(|(name, count)| (count, name)).max().filter(|_| is_many).map(|(_, name)| name)
}

/// At most `most` distinct texts, whatever order they come in.
pub(super) fn sample<'a>(texts: &[&'a str], most: usize) -> Vec<&'a str> {
    let mut distinct = texts.to_vec();
    distinct.par_sort_unstable();
    distinct.dedup();
    distinct.iter().copied().step_by(distinct.len().div_ceil(most).max(1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_languages_are_told_from_english_with_its_names_and_its_code() {
        for texts in [
            &["Käytä sitä ovenpysäyttimenä.", "Rakenna siitä kukkapenkin reuna.", "Jauha se punaiseksi väriaineeksi."]
                [..],
            &[
                "Úsalo para sujetar una puerta.",
                "Construye con él un pequeño jardín.",
                "Muélelo para hacer pintura roja.",
            ],
            &["Benutze ihn als Türstopper.", "Baue daraus ein kleines Blumenbeet.", "Zermahle ihn zu roter Farbe."],
            &["ใช้เป็นที่กั้นประตู", "Use it as a doorstop."],
            &[
                "Paka wetu analala juu ya kiti.",
                "Kesho tutakwenda sokoni kununua matunda.",
                "Mwalimu ameandika barua ndefu sana.",
                "Wageni wamefika nyumbani jana usiku.",
            ],
        ] {
            assert!(other_language(texts).is_some(), "{texts:?}");
        }
        for texts in [
            &["Use it as a doorstop.", "Serve crème brûlée on it at a café.", "Call it 砖 and sell it as art."][..],
            &["quinoa", "tofu", "tempeh", "lentils", "salmon", "edamame", "seitan"],
            &["def f(x):\n    return x + 1", "for i in range(10): print(i)", "SELECT name FROM users WHERE id = 1;"],
            &["17", "71"],
            &["Los Angeles", "Las Vegas", "Chicago", "San Francisco", "El Paso", "Rio de Janeiro", "São Paulo"],
            &["I like Gabriel García Márquez.", "I choose Simone de Beauvoir.", "Miguel de Cervantes, no doubt."],
        ] {
            assert_eq!(other_language(texts), None, "{texts:?}");
        }
    }

    #[test]
    fn a_list_of_english_nouns_is_english_at_any_length() {
        let uses = "doorstop,paperweight,garden border,weapon,bookend,hammer,anchor,planter,pigment,step stool,\
            nutcracker,weight,heater,chalk,wall,path,oven,sculpture,chimney,bench,barbecue";
        let uses = uses.split(',').collect_vec();
        for (start, end) in (0..=uses.len()).tuple_combinations() {
            assert_eq!(other_language(&uses[start..end]), None, "{start} to {end}");
        }
    }
}
