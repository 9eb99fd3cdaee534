//! The places and the residents.

use serde::{Deserialize, Serialize};

use crate::scenarios::Language;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct World {
    pub setting: String,
    /// At the last, each resident is alone.
    pub places: Vec<Place>,
    /// The first talks with the visitor.
    pub residents: Vec<Profile>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
    pub name: String,
    pub about: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    pub age: u8,
    pub innate: String,
    pub learned: String,
    pub lifestyle: String,
    /// This and the next are rewritten each night.
    pub enthusiasm: String,
    pub requirements: String,
}

impl World {
    /// As TOML.
    pub fn built_in(language: Language) -> &'static str {
        language.pick(
            include_str!("../../../prompts/village/world-en.toml"),
            include_str!("../../../prompts/village/world-ja.toml"),
        )
    }
}

impl Profile {
    pub fn describe(&self, language: Language) -> String {
        let Self { name, age, innate, learned, lifestyle, enthusiasm, requirements } = self;
        language.pick(
            format!("{name}, aged {age}. By nature: {innate}. Background: {learned}. Habits: {lifestyle}. Keen on: {enthusiasm}. Every day: {requirements}."),
            format!("{name}、{age}歳。性格: {innate}。経歴: {learned}。生活: {lifestyle}。夢中なこと: {enthusiasm}。日課: {requirements}。"),
        )
    }
}
