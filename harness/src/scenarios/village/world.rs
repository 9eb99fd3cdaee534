//! The places and the residents.

use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::config::{Checked, ConfigText, require, require_distinct, require_name};
use crate::error::Result;
use crate::scenarios::Language;

pub const WORLD_FILE: &str = "world.toml";
const MAX_RESIDENTS: usize = 50;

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
    /// For a prompt.
    pub fn list_places(&self) -> String {
        self.places.iter().map(|place| format!("- {}: {}", place.name, place.about)).join("\n")
    }

    /// Reads the file at `path`, or else the built-in world.
    pub fn read(path: Option<PathBuf>, language: Language) -> Result<Self> {
        let text = match path {
            Some(path) => ConfigText::read(&path)?,
            None => ConfigText::new(WORLD_FILE, Self::built_in(language).to_owned()),
        };
        let world: Self = text.parse()?;
        check_world(&world).map_err(|problem| problem.locate(&text))?;
        Ok(world)
    }

    /// The built-in world, as TOML.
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
            format!("{name}, aged {age}. By nature: {innate}. Background: {learned}. Habits: {lifestyle}. \
                 Keen on: {enthusiasm}. Every day: {requirements}."),
            format!("{name}、{age}歳。性格: {innate}。経歴: {learned}。生活: {lifestyle}。夢中なこと: {enthusiasm}。日課: {requirements}。"),
        )
    }
}

fn check_world(World { places, residents, .. }: &World) -> Checked<()> {
    require(residents.len() <= MAX_RESIDENTS, "residents", format!("there are over {MAX_RESIDENTS} residents"))?;
    let require_names = |key: &str, names: Vec<&String>| {
        for (index, name) in names.iter().enumerate() {
            require_name(name).map_err(|problem| problem.within(format!("{key}.{index}")))?;
        }
        require_distinct(key, &names)
    };
    require_names("places", places.iter().map(|place| &place.name).collect())?;
    require_names("residents", residents.iter().map(|profile| &profile.name).collect())
}
