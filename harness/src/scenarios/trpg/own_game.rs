//! A premise and a character that a person has typed in.

use std::ops::RangeInclusive;

use divlab_llm::Address;
use serde::{Deserialize, Serialize};

use super::character::{ABILITIES, Character, range_of};
use super::config::Premise;
use crate::scenarios::Language;
use crate::scenarios::stories::person::{Console, Person};
use crate::text::{MAX_LABEL_CHARS, is_label, plain_label};

#[derive(Serialize, Deserialize)]
pub struct OwnGame {
    pub premise: Premise,
    pub character: Character,
}

impl OwnGame {
    /// Where the journal has it. It is the same under every condition.
    pub fn address(person: &Person) -> Address {
        person.address().without("condition").with("step", "own game")
    }

    /// `None` if the person leaves.
    pub fn ask(console: &dyn Console, language: Language) -> Option<Self> {
        let sheet = language.pick("The character is not complete yet.", "キャラクターはまだ完成していません。");
        let words = |english, japanese| {
            let fault = language.pick(
                format!("Type at most {MAX_LABEL_CHARS} characters, on one line."),
                format!("1行、{MAX_LABEL_CHARS}文字以内で入力してください。"),
            );
            console
                .read_until(language.pick(english, japanese), sheet, &|typed| (!is_label(typed)).then(|| fault.clone()))
        };
        let premise = Premise {
            place: words("Place", "場所")?,
            era: words("Era", "時代")?,
            keyword: words("Keyword", "キーワード")?,
        };
        let name = words("Your character's name", "キャラクターの名前")?;
        let occupation = words("Occupation", "職業")?;
        let ability = |ability: &&str| {
            let range = range_of(ability);
            let prompt = format!("{ability} ({}–{})", range.start(), range.end());
            let typed = console.read_until(&prompt, sheet, &|typed| number_fault(typed, &range, language))?;
            Some((ability.to_string(), number(&typed)?))
        };
        let abilities = ABILITIES.iter().map(ability).collect::<Option<_>>()?;
        Some(Self { premise, character: Character { name, occupation, abilities } })
    }
}

/// A Japanese keyboard may give full-width digits.
pub fn number(typed: &str) -> Option<i64> {
    plain_label(typed).parse().ok()
}

/// What to tell a person who has typed something else than a number in `range`.
pub fn number_fault(typed: &str, range: &RangeInclusive<i64>, language: Language) -> Option<String> {
    let (low, high) = (range.start(), range.end());
    let advice = language
        .pick(format!("Type a whole number from {low} to {high}."), format!("{low}〜{high}の整数を入力してください。"));
    number(typed).is_none_or(|number| !range.contains(&number)).then_some(advice)
}
