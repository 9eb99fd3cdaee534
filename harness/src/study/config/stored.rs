//! The files beside a config: those that a run folder keeps, and those that `divlab init` writes.

use std::path::{Path, PathBuf};

use super::Study;
use super::file::{ConditionTable, QuestionsTable};
use crate::config::{JudgePrompt, Setup};
use crate::error::{Error, Result};
use crate::files::{create_with, short_hash, write_json_lines};
use crate::models::prompts::Templates;
use crate::study::condition::Origin;
use crate::study::prompts::{MATCHED, PROMPTS};
use crate::study::questions::Question;

const QUESTIONS: &str = "questions.jsonl";

impl Study {
    pub fn write_stored(&self, setup: &Setup, folder: &Path) -> Result<()> {
        let mut file = self.file.clone();
        file.conditions = Some(self.grid.conditions.iter().map(|condition| condition.name.clone()).collect());
        file.questions = QuestionsTable { path: Some(QUESTIONS.into()), ..QuestionsTable::default() };
        write_json_lines(&folder.join(QUESTIONS), &self.grid.questions)?;

        let origin_of =
            |name: &str| self.grid.conditions.iter().find(|known| known.name == name).map(|known| &known.origin);
        file.condition.retain(|table| origin_of(&table.name).is_some());
        for table in &mut file.condition {
            let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '-';
            // Named by their content, so that other answers or prompts never overwrite these.
            let place = |content: &[u8]| {
                let label: String = table.name.chars().map(|c| if is_safe(c) { c } else { '_' }).take(40).collect();
                PathBuf::from(format!("conditions/{label}-{}", short_hash(content)))
            };
            if let Some(own) = self.own_prompts.get(&table.name) {
                let place = place(own.files().flat_map(|(name, text)| [name, text]).collect::<String>().as_bytes());
                own.write(&folder.join(&place))?;
                table.prompts = own.files().next().map(|_| place);
            } else if let Some(Origin::Supplied(supplied)) = origin_of(&table.name) {
                let mut content = Vec::new();
                supplied.write(&mut content).map_err(Error::writing(folder))?;
                let place = place(&content).with_extension("jsonl");
                create_with(&folder.join(&place), content)?;
                *table = ConditionTable { name: table.name.clone(), answers: Some(place), ..ConditionTable::default() };
            }
        }
        file.store(setup, self.grid.templates.store(folder)?, folder)
    }
}

/// Writes questions and prompts to edit, and returns the config that names them.
pub fn write_starter(folder: &Path) -> Result<String> {
    write_json_lines(&folder.join(QUESTIONS), Question::first_of_each_category(Question::built_in()?, 1))?;
    Templates::built_in(&PROMPTS, MATCHED).without(JudgePrompt::YesOrNo.file()).store(folder)?;
    Ok(include_str!("../../../../configs/starter.toml").to_owned())
}
