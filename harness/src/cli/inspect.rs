//! The commands that work on a run folder with no model: `status`, `show` and `figures`.

use std::path::PathBuf;

use super::terminal;
use crate::analysis::figures::custom::Choice;
use crate::analysis::points::{SUMMARY, read_summary};
use crate::analysis::report::{self, Report};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::Purpose;
use crate::run::{self, OpenRun, RunFolder, show};
use crate::{registry, study};

#[derive(clap::Args)]
pub struct Folder {
    /// The run folder
    #[arg(value_name = "DIR")]
    path: PathBuf,
}

#[derive(clap::Args)]
pub struct Figures {
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    choice: Choice,
}

/// What is not named is the first of its kind in the run's config.
#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    folder: Folder,
    /// The condition's name [default: the first]
    #[arg(long, value_name = "NAME")]
    condition: Option<String>,
    /// Counted from 1 [default: 1]
    #[arg(long, value_name = "N")]
    replicate: Option<usize>,
    /// The question's id [default: the first]
    #[arg(long, value_name = "ID", help_heading = "The study")]
    question: Option<String>,
    /// The model's name in the config [default: the first]
    #[arg(long, value_name = "NAME", help_heading = "The study")]
    model: Option<String>,
    /// The number of answers in a round [default: the smallest]
    #[arg(long, short, help_heading = "The study")]
    k: Option<usize>,
    /// Print only this round
    #[arg(long, value_name = "N", help_heading = "The study")]
    round: Option<usize>,
    /// A game of werewolf, as games.csv names it [default: the first]
    #[arg(long, value_name = "ID", help_heading = "Other scenarios")]
    game: Option<String>,
    /// A premise of the game master, as "place, era: keyword" [default: the first]
    #[arg(long, value_name = "TEXT", help_heading = "Other scenarios")]
    premise: Option<String>,
    /// Choose among the games and visits of `divlab play`, where --replicate is the game's number
    #[arg(long, help_heading = "Other scenarios")]
    played: bool,
    /// A participant of `divlab play`, which implies --played
    #[arg(long, value_name = "NAME", help_heading = "Other scenarios")]
    participant: Option<String>,
}

pub async fn status(Folder { path }: Folder, events: &Events) -> Result<()> {
    let folder = RunFolder::new(path);
    let open = OpenRun::read(registry::stored(&folder, events)?, folder, events)?;
    terminal::print(run::status::describe(&open).await?.join("\n\n"));
    Ok(())
}

pub async fn show(arguments: Show, events: &Events) -> Result<()> {
    let Show { folder, condition, replicate, question, model, k, round, game, premise, played, participant } =
        arguments;
    let is_played = played || participant.is_some();
    let texts = [
        ("condition", condition),
        ("question", question),
        ("model", model),
        ("game", game),
        ("premise", premise),
        ("participant", participant),
    ];
    let numbers = [("replicate", replicate), ("k", k), ("round", round)];
    let numbers = numbers.map(|(part, number)| (part, number.map(|number| number.to_string())));
    let wanted: Vec<_> = texts.into_iter().chain(numbers).filter_map(|(part, value)| Some((part, value?))).collect();
    let folder = RunFolder::new(folder.path);
    let experiment = registry::stored(&folder, events)?;
    let describe = |episode| show::describe(experiment.clone(), folder.clone(), episode, events);
    let by_person = || show::choose_played(&OpenRun::read(experiment.clone(), folder.clone(), events)?, &wanted);
    let episode = if is_played { by_person()? } else { show::choose(&experiment.scenario.axes(), &wanted)? };
    let mut shown = describe(episode).await?;
    // Where only a person has played, theirs is the episode that is meant.
    if !shown.has_begun
        && let Ok(episode) = by_person()
    {
        shown = describe(episode).await?;
    }
    terminal::print(shown.paragraphs.join("\n\n"));
    Ok(())
}

pub fn figures(Figures { folder: Folder { path }, choice }: Figures, events: &Events) -> Result<()> {
    let is_chosen = choice != Choice::default();
    let folder = RunFolder::new(&path);
    let report = study::read_report(&folder);
    if is_chosen
        && let Ok(Some(Report { sections, .. })) = report.as_ref()
        && sections.iter().all(|section| !section.has_curves)
    {
        let (forests, curves): (Vec<_>, Vec<_>) =
            report?.into_iter().flat_map(|it| it.sections).map(|it| (it.figure, it.curves)).unzip();
        let forest = forests.into_iter().flatten().next().map(|(_, forest)| forest);
        let curves = curves.into_iter().flatten().next().map(|(_, curves)| curves);
        terminal::written(&choice.resize(forest, curves, folder.output(), events)?);
        return Ok(());
    }
    if !is_chosen && let Some(report) = report? {
        terminal::written(&folder.output().add(Purpose::Results, |draft| report.draw(&path, draft, events))?.paths);
        return Ok(());
    }
    if !path.join(SUMMARY).exists() {
        return Err(Error::in_file(
            &path,
            "there is no summary.csv here; name a folder that `divlab experiment` has scored",
        ));
    }
    if is_chosen {
        terminal::written(&choice.draw(&read_summary(&path.join(SUMMARY))?, folder.output(), events)?);
        return Ok(());
    }
    let drawn = folder.output().add(Purpose::Results, |draft| report::draw_curves(&path, draft, events).map(drop))?;
    if drawn.paths.is_empty() {
        return Err(Error::in_file(&path.join(SUMMARY), "there are no rows to draw; finish the experiment first"));
    }
    terminal::written(&drawn.paths);
    terminal::note("There is no report.json to make the report from; running the experiment with --offline writes it.");
    Ok(())
}
