//! The regular expressions that hold a reply's texts to a form. They are part of a request's digest, so a released one
//! never changes.
//!
//! None has an upper length, since text that runs into a bound is a truncation and not an answer. None lets in a double
//! quote, a backslash or a control character, since some servers match the JSON itself and not the text in it.

use crate::text::UNSPACED_LETTERS;

const CAPITAL_OR_NOT_ASCII: &str = r"[^\x00-\x40\x5B-\x7F]";
const HONORIFIC: &str = "(Mr|Mrs|Ms|Dr|St)[.] ";
/// A full stop in a number, "e.g." or "i.e." ends no sentence.
const IN_SENTENCE: &str = r#"([^.!?。！？"\\\x00-\x1F]|[0-9][.][0-9]|[ (]e[.]g[.]|[ (]i[.]e[.])"#;

const END: &str = "[.!?。！？]";
const NO_TEXT: &str = r#""\\\x00-\x1F"#;
const WITH_STOP: &str = "[0-9][.][0-9]|(Mr|Mrs|Ms|Dr|St)[.]";
/// A sentence's first character, which opens no quotation.
const OPENING: &str = r"[^\x00-\x40\x5B-\x7F‘“「]";

pub fn sentence() -> String {
    // The least length keeps an opening "Dr." from ending the answer.
    format!("^{CAPITAL_OR_NOT_ASCII}{IN_SENTENCE}{{8,}}[.!?。！？]$")
}

/// A sentence that may hold an honorific, and end in a closing quote.
pub fn story_sentence() -> String {
    let start = format!("({HONORIFIC}|{CAPITAL_OR_NOT_ASCII})");
    let inside = format!("({IN_SENTENCE}|{HONORIFIC})");
    // Only a quote that was opened may close, or a model with more to say ends on a stray one.
    let quote = format!("( ['‘“]|「){inside}*[.!?。！？]['’”」]");
    format!("^{start}{inside}{{8,}}([.!?。！？]|{quote})$")
}

/// A sentence that may hold an honorific, and closes every quotation that it opens.
pub fn closed_sentence() -> String {
    format!("^{}$", closed())
}

/// A sentence with no quotation, so that a narrator cannot speak for a character.
pub fn narration() -> String {
    // An apostrophe must follow a letter. If it were barred only after a space, a model would use a no-break one.
    let inside = format!("[^.!?。！？{NO_TEXT}'‘“「]|[A-Za-z]'|{WITH_STOP}");
    format!("^({OPENING}|{WITH_STOP}|I')({inside}){{3,}}{END}$")
}

/// A player's talk under the werewolf contest's rules: one or two sentences, perhaps to one player, or a pass.
pub fn contest_talk() -> String {
    format!(r"^(Skip|Over|(>>Agent\[0[1-5]\] )?{sentence}( {sentence})?)$", sentence = closed())
}

fn closed() -> String {
    // An apostrophe opens a quotation only at the start of a word, and closes one unless a letter follows.
    let word_start = format!(" ([^.!?。！？{NO_TEXT} '‘“「]|{WITH_STOP}|'(em|tis|twas|bout|round|cause))");
    let plain = format!("[^.!?。！？{NO_TEXT} ‘“「]|{WITH_STOP}|{word_start}");
    let quoted = format!(" ['‘“]([^{NO_TEXT}'’”]|['’][a-z])+");
    let japanese = format!("「[^{NO_TEXT}」]+」");
    let inside = format!("{plain}|{japanese}|{quoted}['’”]([,;:)—]|{word_start})");
    // The least length keeps an opening "Mrs." from ending the sentence.
    format!("({OPENING}|{WITH_STOP}|{japanese})({inside}){{3,}}({END}|{quoted}(['’”]{END}|{END}['’”])|{japanese})")
}

pub fn title(may_have_honorific: bool) -> String {
    const IN_TITLE: &str = r#"[^.!?:0-9。！？"\\\x00-\x1F]"#;
    const TITLE_END: &str = r#"[^:,; 0-9"\\\x00-\x1F]"#;
    let honorific = if may_have_honorific { format!("({HONORIFIC})?") } else { String::new() };
    format!("^{honorific}{CAPITAL_OR_NOT_ASCII}{IN_TITLE}*{TITLE_END}$")
}

/// A title with room for digits and abbreviations, as in "3D Printing vs. Casting". A list's "1." cannot start it.
pub fn uncut_title() -> String {
    format!(r#"^[0-9]*({CAPITAL_OR_NOT_ASCII}|[0-9][a-z])[^!?:。！？"\\\x00-\x1F]*[^.:,;"\\\x00-\x20]$"#)
}

/// Any text of at least that many words. It is short, since hosted providers bill a schema as input.
pub fn text_of_at_least(words: usize) -> String {
    const WORD: &str = r#"[^"\\\x00-\x20]+"#;
    format!("^{WORD}([ {}]{WORD}){{{},}}$", unspaced_letters(), words.saturating_sub(1))
}

/// One sentence of at least that many words, and never of fewer than two.
pub fn sentence_of_at_least(words: usize) -> String {
    // A model that may not stop yet would take a semicolon for a full stop, and add a second answer.
    const IN_WORD: &str = r#"([^.;!?。！？"\\\x00-\x20]|[0-9][.][0-9])"#;
    // The full stop of one of these may end the sentence, but need not.
    const ABBREVIATIONS: &str = "([(]?([A-Za-z]|vs|etc|approx|Mr|Mrs|Ms|Dr|Prof|St|Mt)[.],? ?)*";
    // Thai and Lao end a sentence with no mark.
    const END: &str = "[.!?。！？؟۔।։።။។།ก-๎ກ-ໍ]";
    let next_word = format!("( {ABBREVIATIONS}|[{}]){IN_WORD}+", unspaced_letters());
    format!("^{CAPITAL_OR_NOT_ASCII}{IN_WORD}*({next_word}){{{},}}{END}$", words.max(2) - 1)
}

/// Each of these stands in for a space, and a word has one character besides, so a word is at least two characters.
fn unspaced_letters() -> String {
    UNSPACED_LETTERS.iter().map(|letters| format!("{}-{}", letters.start(), letters.end())).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regex::Regex;

    use super::*;

    fn fits(pattern: &str, text: &str) -> bool {
        Regex::new(pattern).unwrap().is_match(text)
    }

    #[test]
    fn a_floor_counts_words_in_any_script_and_no_abbreviation_ends_a_sentence() {
        for (text, words) in [
            ("Weigh cost vs. comfort, as Dr. Lee does in the U.S. for 2.5 days.", 11),
            ("Pack snacks (e.g., nuts, etc.) for the trip.", 7),
            ("Сделайте из носка тёплую куклу.", 5),
            ("मोज़े से एक गुड़िया बनाइए।", 5),
            ("古い靴下で小さな人形を作る。", 7),
            ("用旧袜子做一个小玩偶吧。", 6),
            ("ใช้ถุงเท้าเก่าทำตุ๊กตา", 9),
        ] {
            assert!(fits(&sentence_of_at_least(words), text) && fits(&text_of_at_least(words), text), "{text}");
            assert!(!fits(&sentence_of_at_least(words + 2), text), "{text}");
        }
        assert!(!fits(&sentence_of_at_least(3), "Dig with it; Hygiene: wash it."));
        let two_sentences = "Dig with it. Then wash it.";
        assert!(!fits(&sentence_of_at_least(3), two_sentences) && fits(&text_of_at_least(6), two_sentences));
    }

    #[test]
    fn a_closed_sentence_cannot_end_inside_a_quotation() {
        for text in [
            "He says, 'I've seen them. They wear black.'",
            "Mr. Finch wrote of 'adventures', and of the boys' boat.",
            "She is known as 'The Navigator'.",
            "Gus asks, “Who is there?” and waits.",
            "I saw 'em lookin' at 2.5 tons of fish!",
            "彼は「もう遅い。帰ろう」と言った。",
        ] {
            assert!(fits(&closed_sentence(), text), "{text}");
        }
        for text in [
            "He says, 'I've seen them, but I don't know who they are.",
            "Gus asks, “Who is there?",
            "彼は言った。「もう遅い。",
            "It is called 'The Light'. It is out.'",
            "The light is out. Who knows why?",
            "Mrs.",
        ] {
            assert!(!fits(&closed_sentence(), text), "{text}");
        }
    }

    #[test]
    fn a_narration_quotes_nobody() {
        assert!(fits(&narration(), "Mr. Finch's boat is gone.") && !fits(&narration(), "Hank says, 'It is gone.'"));
        assert!(["It reads: 'tis gone.", "It reads:\u{a0}'Go'."].iter().all(|text| !fits(&narration(), text)));
    }

    #[test]
    fn contest_talk_may_address_a_player_or_pass() {
        let talk = ["Skip", "Over", ">>Agent[02] Why did you vote for me?", "I am the seer. Agent[01] is human."];
        assert!(talk.iter().all(|text| fits(&contest_talk(), text)) && !fits(&contest_talk(), ">>Agent[02]"));
    }

    #[test]
    fn a_title_goes_on_past_an_abbreviation() {
        for title in ["Nature vs. Nurture", "3D Printing", "U.S. Law", "Industry 4.0", "21st-Century Art", "安全"] {
            assert!(fits(&uncut_title(), title), "{title}");
        }
        for title in ["Nature vs.", "1. Nature", "Nature: all that grows"] {
            assert!(!fits(&uncut_title(), title), "{title}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default()
        })]

        #[test]
        fn a_sentence_fits_just_the_floors_that_it_reaches(text in "A[a-zé]{0,5}( [a-zé,-]{1,6}){1,30}[.]", floor in 2..30_usize) {
            let is_long_enough = text.split(' ').count() >= floor;
            prop_assert_eq!(fits(&sentence_of_at_least(floor), &text), is_long_enough);
            prop_assert_eq!(fits(&text_of_at_least(floor), &text), is_long_enough);
        }
    }
}
