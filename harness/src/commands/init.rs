//! `divlab init`.

use std::path::PathBuf;

use crate::config::{Scenario, write_questions_and_prompts};
use crate::error::{Error, Result};
use crate::folder::replace_with;
use crate::prompts::{Set, Templates};
use crate::scenarios::village::World;
use crate::scenarios::{Language, trpg, village, werewolf};
use crate::study::{HISTORY_FIRST, PROMPTS, Question};
use crate::terminal;

const STARTER: &str = include_str!("../../../configs/starter.toml");
/// The set that it names.
const STARTER_SET: Set = HISTORY_FIRST;
const WEREWOLF: &str = include_str!("../../../configs/werewolf.toml");
const TRPG: &str = include_str!("../../../configs/trpg.toml");
const VILLAGE: &str = include_str!("../../../configs/village.toml");
const CONFIG: &str = "experiment.toml";

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write into, which is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// What to start from
    #[arg(long, default_value = "study")]
    scenario: Scenario,
}

pub fn run(Arguments { folder, scenario }: &Arguments) -> Result<()> {
    let paths = [CONFIG, "questions.jsonl", "prompts", "world.toml"].map(|name| folder.join(name));
    if let Some(taken) = paths.iter().find(|path| path.exists()) {
        return Err(Error::in_file(taken, "this already exists, so nothing was written; choose another folder"));
    }
    // Named after its folder, so that two studies do not share one run folder.
    let own_name =
        std::path::absolute(folder).ok().and_then(|folder| Some(folder.file_name()?.to_string_lossy().into_owned()));
    let name = own_name.unwrap_or_default().replace(|c: char| !c.is_alphanumeric(), "-");
    let name = Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("starter");

    let with_prompts = |config: &str, prompts| {
        Templates::built_in(prompts, Set::CLASSIC).write(&paths[2]).map(|()| config.replacen("# path = ", "path = ", 1))
    };
    let (starter, own_name) = match scenario {
        Scenario::Study => {
            let questions = Question::first_of_each_category(Question::built_in()?, 1);
            write_questions_and_prompts(folder, &questions, &Templates::built_in(&PROMPTS, STARTER_SET))?;
            (STARTER.to_owned(), "starter")
        }
        Scenario::Werewolf => (with_prompts(WEREWOLF, &werewolf::PROMPTS)?, "werewolf"),
        Scenario::Trpg => (with_prompts(TRPG, trpg::PROMPTS)?, "trpg"),
        Scenario::Village => {
            replace_with(&paths[3], World::built_in(Language::En))?;
            (with_prompts(&VILLAGE.replacen("# world = ", "world = ", 1), village::PROMPTS)?, "village")
        }
    };
    replace_with(&paths[0], starter.replacen(&format!(r#"name = "{own_name}""#), &format!(r#"name = "{name}""#), 1))?;
    paths.iter().filter(|path| path.exists()).for_each(|path| terminal::note(format!("Written: {}", path.display())));
    terminal::note(format!(
        "\nEdit them, then run `divlab experiment` on {}. Add --dry-run to see the calls first.",
        paths[0].display()
    ));
    Ok(())
}
