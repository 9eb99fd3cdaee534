//! `divlab play`: a person takes the simulated user's place.

use std::path::PathBuf;
use std::sync::Arc;

use divlab_llm::AskError;

use super::console::Terminal;
use super::{signals, terminal};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::run::losses::LossFlag;
use crate::run::{LiveRun, Options, describe_halt, people};
use crate::scenarios::stories::person::{Person, Playable, Sitting};
use crate::scenarios::trpg::Trpg;
use crate::scenarios::village::Village;
use crate::{registry, study};

const MAX_NAME_CHARS: usize = 40;

#[derive(clap::Args)]
pub struct Arguments {
    /// A config with `scenario = "trpg"` or `"village"`
    config: PathBuf,
    /// The run folder [default: results/<name>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Which saved game to start or continue
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    game: u16,
    /// Type in a premise and a character for the tabletop game, in place of the config's
    #[arg(long)]
    create: bool,
    /// Play as this participant of a study, who stays under one condition
    #[arg(long, value_name = "NAME", value_parser = participant)]
    participant: Option<String>,
    /// The condition [default: the first; for a new participant, one with the fewest participants]
    #[arg(long, value_name = "NAME")]
    condition: Option<String>,
    #[command(flatten)]
    losses: LossFlag,
}

fn participant(name: &str) -> std::result::Result<String, String> {
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        && name.chars().count() <= MAX_NAME_CHARS;
    let advice = || format!("it names a file, so use up to {MAX_NAME_CHARS} letters, digits, '-' and '_', as in p01");
    is_plain.then(|| name.to_owned()).ok_or_else(advice)
}

pub async fn run(arguments: Arguments, events: &Events) -> Result<()> {
    let Arguments { config, out, game, create, participant, condition, losses } = arguments;
    let experiment = registry::read(&config, out.as_deref(), events)?;
    let scenario: Arc<dyn Playable> = match (experiment.scenario_as::<Trpg>(), experiment.scenario_as::<Village>()) {
        (Some(trpg), _) => trpg,
        (_, Some(village)) => village,
        _ => return Err(Error::in_file(&config, "only `scenario = \"trpg\"` and `\"village\"` can be played")),
    };
    let console = Terminal::new(scenario.cast().language)?;
    let mut options = Options {
        out,
        generate_only: true,
        // A person who comes back wants to go on, so a call that failed is asked again.
        retry_failed: true,
        accept_losses: losses.accept_losses,
        events: events.clone(),
        stop: signals::stop_on_signal()?,
        ..Options::default()
    };
    let live = LiveRun::start(experiment, &mut options, &scenario.needs_with_person()).await?;
    let LiveRun { open, context, .. } = &live;
    let person =
        Person::choose((participant, game.into(), condition), &scenario.conditions(), open.setup.seed, context)?;

    terminal::note(console.help());
    let is_ready = !create || scenario.create(&person, &console, context)?;
    let sitting = if is_ready { scenario.play_with(&person, &console, &live).await? } else { None };
    open.end_calls()?;
    let Some(Sitting { transcript, stop }) = sitting else {
        terminal::note("No game was begun.");
        return Ok(());
    };
    open.write_usage()?;
    let report = people::write(open, study::read_report(&open.folder)?).await?;
    terminal::note("");
    // A transcript's name would tell a participant their condition.
    if person.participant.is_none() {
        terminal::written(&[open.folder.file(people::FOLDER).join(transcript)]);
        terminal::written(report.as_slice());
    }
    match stop {
        None if person.participant.is_some() => terminal::note("That is all. Thank you for taking part."),
        None => terminal::note(format!("That is all. --game {} starts another.", person.game + 1)),
        Some(_) if console.has_left() => terminal::note(format!("Saved in {}.", open.folder.path().display())),
        Some(stop) => {
            let failure = (!matches!(stop, AskError::Unanswered)).then(|| stop.to_string());
            let errors = context.models.errors().into_iter().chain(open.run.halted().map(describe_halt)).chain(failure);
            let lines: Vec<String> = errors.chain(["the same command continues from here".to_owned()]).collect();
            return Err(Error::Failure(lines.join("\n")));
        }
    }
    Ok(())
}
