//! `divlab init`.

use std::path::PathBuf;

use crate::config::write_questions_and_prompts;
use crate::error::{Error, Result};
use crate::folder::replace_with;
use crate::study::{Question, Templates};
use crate::terminal;

const STARTER: &str = include_str!("../../../configs/starter.toml");
const CONFIG: &str = "experiment.toml";

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write into, which is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: &Arguments) -> Result<()> {
    let paths = [CONFIG, "questions.jsonl", "prompts"].map(|name| folder.join(name));
    if let Some(taken) = paths.iter().find(|path| path.exists()) {
        return Err(Error::in_file(taken, "this already exists, so nothing was written; choose another folder"));
    }
    // Named after its folder, so that two studies do not share one run folder.
    let own_name =
        std::path::absolute(folder).ok().and_then(|folder| Some(folder.file_name()?.to_string_lossy().into_owned()));
    let name = own_name.unwrap_or_default().replace(|c: char| !c.is_alphanumeric(), "-");
    let name = Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("starter");

    write_questions_and_prompts(
        folder,
        &Question::first_of_each_category(Question::built_in()?, 1),
        &Templates::built_in(),
    )?;
    replace_with(&paths[0], STARTER.replacen(r#"name = "starter""#, &format!(r#"name = "{name}""#), 1))?;
    paths.iter().for_each(|path| terminal::note(format!("Written: {}", path.display())));
    terminal::note(format!(
        "\nEdit them, then run `divlab experiment` on {}. Add --dry-run to see the calls first.",
        paths[0].display()
    ));
    Ok(())
}
