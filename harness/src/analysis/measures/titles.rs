//! Answers that open with a perspective's title. Titles differ by design, so such answers look varied whatever they go
//! on to say.

use super::definition::{Definition, Rule};
use super::lexical::{Words, words};
use super::series::Series;

pub const DEFINITION: Definition = Definition::of_check("title_share", Rule::MeanOf(each));

/// This many words may precede a title, as in "From an economic point of view".
const MOST_WORDS_BEFORE: usize = 2;

/// The titles of an episode's perspectives. Any of them counts, since a model loses its place in a long list.
struct Titles(Vec<Words>);

fn each(series: &Series) -> Vec<Option<f64>> {
    let titles = series.rounds.as_ref().and_then(|rounds| Titles::of(rounds.perspectives.iter().copied()));
    series.words().iter().map(|words| Some(titles.as_ref()?.open(words).into())).collect()
}

impl Titles {
    /// A title is a perspective up to any colon. Returns `None` if there is no title.
    fn of<'a>(perspectives: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let mut titles: Vec<Words> = perspectives
            .into_iter()
            .filter_map(|perspective| perspective.split([':', '：']).next())
            .map(words)
            .collect();
        titles.retain(|title| !title.is_empty());
        titles.sort();
        titles.dedup();
        (!titles.is_empty()).then_some(Self(titles))
    }

    fn open(&self, answer: &[String]) -> bool {
        let opens = |title: &Words| answer.windows(title.len()).take(MOST_WORDS_BEFORE + 1).any(|part| part == title);
        self.0.iter().any(opens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_title_at_the_start_counts() {
        for (answer, perspective, expected) in [
            ("Design and Ergonomics: a thicker grip.", "Design and Ergonomics", Some(true)),
            ("From a **SAFETY** perspective, round it.", "Safety: what could hurt", Some(true)),
            ("安全性：角を丸くする。", "安全性", Some(true)),
            ("Design a thicker grip.", "Design and Ergonomics", Some(false)),
            ("Artists could paint it.", "Art", Some(false)),
            ("A round edge adds safety.", "Safety", Some(false)),
            ("A round edge.", "", None),
        ] {
            let found = Titles::of(["", perspective]).map(|titles| titles.open(&words(answer)));
            assert_eq!(found, expected, "{answer}");
        }
    }
}
