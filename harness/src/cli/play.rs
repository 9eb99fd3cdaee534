//! `divlab play`: a person takes the simulated user's place.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use divlab_llm::AskError;
use rustyline::DefaultEditor;

use super::{signals, terminal};
use crate::analysis::report::Line;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::registry;
use crate::run::losses::LossFlag;
use crate::run::{EmbedderUse, LiveRun, Needs, Options, describe_halt};
use crate::scenarios::stories::script::Console;
use crate::scenarios::trpg::Trpg;
use crate::scenarios::village::Village;

const QUIT: &str = "/quit";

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
    #[command(flatten)]
    losses: LossFlag,
}

struct Terminal {
    editor: RefCell<DefaultEditor>,
    has_left: Cell<bool>,
}

impl Console for Terminal {
    fn show(&self, line: &Line) {
        match line {
            Line::Heading { text } => terminal::print(format!("\n— {text} —")),
            Line::Event { text } => terminal::print(format!("\n[{text}]")),
            Line::Speech { speaker, text, .. } => terminal::print(format!("\n{speaker}: {text}")),
            Line::Hidden { .. } | Line::Step { .. } => {}
        }
    }

    fn read(&self, prompt: &str) -> Option<String> {
        let mut editor = self.editor.borrow_mut();
        let prompt = format!("{}> ", prompt.replace(char::is_control, " "));
        let typed = std::iter::from_fn(|| editor.readline(&prompt).ok()).find(|typed| !typed.trim().is_empty());
        let typed = typed.filter(|typed| typed.trim() != QUIT);
        if let Some(typed) = &typed {
            drop(editor.add_history_entry(typed));
        }
        self.has_left.set(typed.is_none());
        typed
    }
}

pub async fn run(arguments: Arguments, events: &Events) -> Result<()> {
    let experiment = registry::read(&arguments.config, events)?;
    let (trpg, village) = (experiment.scenario_as::<Trpg>(), experiment.scenario_as::<Village>());
    let (cast, embedders) = match (&trpg, &village) {
        (Some(trpg), _) => (&trpg.cast, EmbedderUse::Never),
        (_, Some(village)) => (&village.cast, EmbedderUse::PlayingAndScoring),
        _ => {
            return Err(Error::in_file(
                &arguments.config,
                "only `scenario = \"trpg\"` and `\"village\"` can be played",
            ));
        }
    };
    let console = Terminal { editor: DefaultEditor::new().map_err(Error::failure)?.into(), has_left: false.into() };
    let mut options = Options {
        out: arguments.out,
        generate_only: true,
        // A person who comes back wants to go on, so a call that failed is asked again.
        retry_failed: true,
        accept_losses: arguments.losses.accept_losses,
        events: events.clone(),
        stop: signals::stop_on_signal()?,
        ..Options::default()
    };
    let live =
        LiveRun::start(experiment, &mut options, &Needs { players: vec![&cast.agents.name], judge: None, embedders })
            .await?;

    terminal::note(format!("Type {QUIT} to leave. The same command continues where you left off."));
    let game = usize::from(arguments.game) - 1;
    let stop = match (&trpg, &village) {
        (Some(trpg), _) => trpg.play_with(&console, game, &live.context).await,
        (_, Some(village)) => village.play_with(&console, game, &live.context).await?,
        _ => None,
    };
    let run = &live.open.run;
    let folder = &live.open.folder;
    live.open.end_calls()?;
    live.open.write_usage()?;
    match stop {
        None => terminal::note(format!("\nThat is all. --game {} starts another.", game + 2)),
        Some(_) if console.has_left.get() => terminal::note(format!("Saved in {}.", folder.path().display())),
        Some(stop) => {
            let failure = (!matches!(stop, AskError::Unanswered)).then(|| stop.to_string());
            let errors = live.context.models.errors().into_iter().chain(run.halted().map(describe_halt)).chain(failure);
            let lines: Vec<String> = errors.chain(["the same command continues from here".to_owned()]).collect();
            return Err(Error::Failure(lines.join("\n")));
        }
    }
    Ok(())
}
