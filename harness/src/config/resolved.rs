//! The copy of a config that a run folder keeps.

use std::path::{Path, PathBuf};

use super::Config;
use super::file::QuestionsTable;
use super::prompts::PromptsTable;
use super::setup::write_stored;
use crate::error::{Error, Result};
use crate::folder::{replace, replace_with};
use crate::prompts::Templates;
use crate::study::{Origin, Question};

impl Config {
    /// Writes a config that needs no default and no other folder, with the files that it names beside it.
    pub fn write_resolved(&self, path: &Path) -> Result<()> {
        let (mut file, folder) = (self.resolved.clone(), path.parent().unwrap_or(Path::new("")));
        file.conditions = Some(self.study.conditions.iter().map(|condition| condition.name.clone()).collect());
        file.questions = QuestionsTable { path: Some("questions.jsonl".into()), ..QuestionsTable::default() };
        file.prompts = PromptsTable::stored(&self.study.templates);
        write_questions_and_prompts(folder, &self.study.questions, &self.study.templates)?;
        self.setup.pin(&mut file.models);

        let origin_of =
            |name: &str| self.study.conditions.iter().find(|known| known.name == name).map(|known| &known.origin);
        file.condition.retain(|table| origin_of(&table.name).is_some());
        for table in &mut file.condition {
            let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '-';
            // Named by their content, so that other answers or prompts never overwrite these.
            let place = |content: &[u8]| {
                let label: String = table.name.chars().map(|c| if is_safe(c) { c } else { '_' }).take(40).collect();
                PathBuf::from(format!("conditions/{label}-{}", crate::folder::short_hash(content)))
            };
            if let Some(own) = self.own_prompts.get(&table.name) {
                let place = place(own.files().flat_map(|(name, text)| [name, text]).collect::<String>().as_bytes());
                own.write(&folder.join(&place))?;
                table.prompts = own.files().next().map(|_| place);
            } else if let Some(Origin::Supplied(supplied)) = origin_of(&table.name) {
                let mut content = Vec::new();
                supplied.write(&mut content).map_err(Error::writing(path))?;
                let place = place(&content).with_extension("jsonl");
                replace_with(&folder.join(&place), content)?;
                (table.answers, table.encoding, table.sheet) = (Some(place), None, None);
            }
        }
        write_stored(path, &file)
    }
}

/// Writes `questions.jsonl` and `prompts/` into `folder`.
pub fn write_questions_and_prompts(folder: &Path, questions: &[Question], templates: &Templates) -> Result<()> {
    replace(&folder.join("questions.jsonl"), |file| {
        questions.iter().try_for_each(|question| writeln!(file, "{}", serde_json::to_string(question)?))
    })?;
    templates.write(&folder.join("prompts"))
}
