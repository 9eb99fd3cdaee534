//! Texts that open alike.

use itertools::Itertools;
use unicode_segmentation::UnicodeSegmentation;

use super::definition::{Definition, Rule};
use super::lexical::{folded, is_unspaced};

pub const DEFINITION: Definition =
    Definition::of_check("opening_share", Rule::OfSet(|set, _| Ok(opening_share(set.texts))));

const OPENING_WORDS: usize = 3;

/// The share of texts that begin with the commonest opening. It is 0 if no two begin alike.
fn opening_share(texts: &[&str]) -> Option<f64> {
    let openings = texts.iter().map(|text| opening(text)).filter(|opening| !opening.is_empty());
    let most = openings.counts().into_values().filter(|&count| count > 1).max().unwrap_or(0);
    (texts.len() > 1).then(|| most as f64 / texts.len() as f64)
}

/// The first three words, in lower case. In a script without spaces, two letters count as a word.
pub fn opening(text: &str) -> String {
    let (mut opening, mut halves) = (String::new(), 2 * OPENING_WORDS);
    for word in folded(text).unicode_words() {
        if halves == 0 {
            break;
        } else if is_unspaced(word) {
            opening.extend(word.graphemes(true).take(halves).inspect(|_| halves -= 1));
        } else {
            opening.extend([word, " "]);
            halves = halves.saturating_sub(2);
        }
    }
    opening.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opening_is_shared_only_if_two_texts_have_it() {
        let share = |texts: &[&str]| opening_share(texts);
        assert_eq!(share(&["Use it as a hat.", "use IT, as bait", "Use it to dig.", "Wear it."]), Some(0.5));
        assert_eq!(share(&["Use it as a hat.", "Wear it.", "?", "!"]), Some(0.0));
        assert_eq!(share(&["古い靴下で人形を作る", "古い靴下で人形を縫う", "古い靴下を窓に貼る", "捨てる"]), Some(0.5));
        assert_eq!(share(&["レンガを使って花壇を作る", "レンガを使って道を作る"]), Some(1.0));
        assert_eq!(share(&["Wear it."]), None);
    }
}
