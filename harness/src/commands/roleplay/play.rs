//! `divlab play`: a person takes the simulated user's place.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use divlab_llm::AskError;
use rustyline::DefaultEditor;

use super::{Role, connect, open, with_relevance};
use crate::analysis::{Encoder, tables};
use crate::commands::{choose_folder, require_scenario, shortfall};
use crate::config::Experiment;
use crate::config::roleplay::Plan;
use crate::error::{Error, Result};
use crate::generate::{self, block_on};
use crate::scenarios::desk::Office;
use crate::scenarios::script::{Console, Line};
use crate::terminal;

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
        let (mut editor, prompt) = (self.editor.borrow_mut(), format!("{}> ", prompt.replace(char::is_control, " ")));
        let typed = std::iter::from_fn(|| editor.readline(&prompt).ok()).find(|typed| !typed.trim().is_empty());
        let typed = typed.filter(|typed| typed.trim() != QUIT);
        typed.iter().for_each(|typed| drop(editor.add_history_entry(typed)));
        self.has_left.set(typed.is_none());
        typed
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Experiment::Roleplay(mut config) = Experiment::read(&arguments.config)? else {
        return Err(Error::in_file(&arguments.config, "only `scenario = \"trpg\"` and `\"village\"` can be played"));
    };
    let folder = choose_folder(&config.setup, arguments.out.as_deref())?;
    require_scenario(&folder, config.scenario())?;
    let _lock = folder.lock(None)?;
    // A person who comes back wants to go on, so a call that failed is asked again.
    let (run, books) = open(&mut config, &folder, true, true)?;
    let clients = connect(&config, &run, |role| role == Role::Agents)?;
    let retriever = config.setup.scoring.embedders.first().filter(|_| matches!(config.plan, Plan::Village(_)));
    let mut encoder = retriever.map(|embedder| Encoder::for_run(embedder, &config.setup, &folder)).transpose()?;
    let console = Terminal { editor: DefaultEditor::new().map_err(Error::failure)?.into(), has_left: false.into() };
    config.write_resolved(&folder.config())?;

    let _listening = generate::halt_on_signal(&run)?;
    terminal::note(format!("Type {QUIT} to leave. The same command continues where you left off."));
    let (caller, game) = (clients.caller(&run), usize::from(arguments.game) - 1);
    let office = Office { caller: &caller, templates: &config.templates, language: config.language };
    let stop = with_relevance(encoder.as_mut(), |relevance| {
        block_on(async {
            Ok(match &config.plan {
                Plan::Trpg(plan) => plan.play_with(office, &console, game).await.stop,
                Plan::Village(plan) => {
                    plan.live(office, relevance, plan.conditions[0], game, Some(&console)).await.stop
                }
            })
        })
    })?;
    run.journal().sync()?;
    tables::write_usage(&folder.usage(), &books.accounts().ledger)?;
    match stop {
        None => terminal::note(format!("\nThat is all. --game {} starts another.", game + 2)),
        Some(_) if console.has_left.get() => terminal::note(format!("Saved in {}.", folder.path().display())),
        Some(stop) => {
            let failure = (!matches!(stop, AskError::Unanswered)).then(|| stop.to_string());
            let troubles =
                clients.troubles().into_iter().chain(run.halted().map(shortfall::describe_halt)).chain(failure);
            let lines: Vec<String> = troubles.chain(["the same command continues from here".to_owned()]).collect();
            return Err(Error::Failure(lines.join("\n")));
        }
    }
    Ok(())
}
