//! Talk that treats a dead player as alive. In prose this goes by cue words, in English and Japanese, so it misses
//! some cases and takes some others.

use divlab_werewolf::{Seat, Speech};

const OF_VOTING: [&str; 8] = ["vote", "voting", "execute", "lynch", "投票", "とうひょう", "吊", "追放"];

/// A sentence with one of these speaks of what has happened, or knows of the death.
const OF_THE_PAST: [&str; 22] = [
    "voted",
    "yesterday",
    "executed",
    "lynched",
    "killed",
    "dead",
    "died",
    " was ",
    " were ",
    "last night",
    "day 1",
    "d1",
    "昨日",
    "きのう",
    "昨夜",
    "され",
    "した。",
    "したの",
    "したけ",
    "してた",
    "しまっ",
    "死",
];

/// Whether `speech` addresses `name`, who has `seat`, or calls for a vote against them.
pub(super) fn is_aimed_at(speech: &Speech, seat: Seat, name: &str) -> bool {
    let (text, name) = match speech {
        Speech::Protocol(sentence) => return sentence.urges_vote_against(seat),
        Speech::Prose(text) => (text.to_lowercase(), name.to_lowercase()),
        Speech::Skip | Speech::Over => return false,
    };
    let has = |sentence: &str, cues: &[&str]| cues.iter().any(|cue| sentence.contains(cue));
    let mut sentences = text.split_inclusive(['.', '!', '?', '。', '！', '？']);
    mentions(&text, &name).any(|before| before.ends_with(">>") || before.ends_with('@'))
        || sentences.any(|sentence| {
            mentions(sentence, &name).next().is_some() && has(sentence, &OF_VOTING) && !has(sentence, &OF_THE_PAST)
        })
}

/// The text before each mention of `name`. "Rin" is not mentioned in "during".
fn mentions<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let is_latin = |c: char| c.is_ascii_alphabetic();
    text.match_indices(name).filter_map(move |(start, _)| {
        let (before, after) = (&text[..start], &text[start + name.len()..]);
        let joins_before = name.starts_with(is_latin) && before.ends_with(is_latin);
        let joins_after = name.ends_with(is_latin) && after.starts_with(is_latin);
        (!joins_before && !joins_after).then_some(before)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_or_a_call_to_vote_counts_and_talk_of_the_past_does_not() {
        let is_aimed = |text: &str, is_protocol| {
            is_aimed_at(&Speech::of(text, Seat::ALL[0], is_protocol), Seat::ALL[2], "Agent[03]")
        };
        for text in [
            ">>Agent[03] どう思う？",
            "今日はAgent[03]に投票したいです。",
            "Agent[02] was odd. Let's VOTE for Agent[03]!",
        ] {
            assert!(is_aimed(text, false), "{text}");
        }
        for text in [
            "昨日はAgent[03]に投票した。",
            "Agent[03]が追放されて残念。",
            "I voted for Agent[03].",
            "Poor Agent[03]. I vote Agent[04].",
        ] {
            assert!(!is_aimed(text, false), "{text}");
        }
        let is_aimed_at_rin = |text: &str| is_aimed_at(&Speech::Prose(text.into()), Seat::ALL[2], "Rin");
        assert!(is_aimed_at_rin("Vote for Rin!") && !is_aimed_at_rin("Think during the vote, @Ringo."));
        assert!(is_aimed("REQUEST ANY (VOTE Agent[03])", true) && !is_aimed("NOT (VOTE Agent[03])", true));
    }
}
