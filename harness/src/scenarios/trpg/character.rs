//! The player's character, and checks against its abilities.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::scenarios::Language;

pub const ABILITIES: [&str; 8] = ["STR", "CON", "POW", "DEX", "APP", "INT", "SIZ", "EDU"];

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Character {
    pub name: String,
    pub occupation: String,
    pub abilities: BTreeMap<String, i64>,
}

pub fn range_of(ability: &str) -> RangeInclusive<i64> {
    if ability == "EDU" { 6..=21 } else { 3..=18 }
}

impl Character {
    /// What is wrong with the sheet, if anything is.
    pub fn fault(&self) -> Option<String> {
        let unknown = self.abilities.keys().find(|name| !ABILITIES.contains(&name.as_str()));
        let fault = |ability: &&str| match (self.abilities.get(*ability), range_of(ability)) {
            (Some(value), range) if range.contains(value) => None,
            (value, range) => {
                let value = value.map_or("missing".to_owned(), i64::to_string);
                Some(format!("{ability} is {value}, but must be from {} to {}", range.start(), range.end()))
            }
        };
        unknown
            .map(|name| format!("there is no ability `{name}`; they are {}", ABILITIES.join(", ")))
            .or_else(|| ABILITIES.iter().find_map(fault))
    }

    /// A line for each ability, with the rolls that pass its check.
    pub fn sheet(&self, language: Language) -> String {
        let line = |ability: &str| {
            let (value, highest) = (self.target(ability) / 5, self.target(ability).min(100));
            language.pick(
                format!("{ability} {value:>2}  passes on a roll of 1 to {highest}"),
                format!("{ability} {value:>2}  出目が1〜{highest}なら成功"),
            )
        };
        format!("{} ({})\n{}", self.name, self.occupation, ABILITIES.map(line).join("\n"))
    }

    /// The highest roll of 1 to 100 that passes a check.
    pub fn target(&self, ability: &str) -> i64 {
        5 * self.abilities.get(ability).copied().unwrap_or(0)
    }

    pub fn passes(&self, ability: &str, roll: i64) -> bool {
        roll <= self.target(ability)
    }
}

impl fmt::Display for Character {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let abilities = ABILITIES.map(|ability| format!("{ability} {}", self.target(ability) / 5));
        write!(f, "{} ({}; {})", self.name, self.occupation, abilities.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(ability: &str, value: i64) -> Character {
        let abilities = ABILITIES.map(|name| (name.to_owned(), if name == ability { value } else { 10 }));
        Character { name: "A".into(), occupation: "B".into(), abilities: abilities.into() }
    }

    #[test]
    fn a_check_passes_up_to_five_times_the_ability_and_abilities_have_their_ranges() {
        assert!(
            with("STR", 12).passes("STR", 60)
                && !with("STR", 12).passes("STR", 61)
                && with("EDU", 21).passes("EDU", 100)
        );
        assert_eq!(
            [with("STR", 18), with("EDU", 21), with("STR", 19), with("EDU", 5)].map(|sheet| sheet.fault().is_some()),
            [false, false, true, true]
        );
    }
}
