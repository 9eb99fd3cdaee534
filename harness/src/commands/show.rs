//! `divlab show`: one episode's prompts and replies. The journal stores no prompts, so they are rebuilt
//! by replaying the episode.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use divlab_llm::journal::{Inputs, Journal, Outcome, Record};
use divlab_llm::{Client, Request, Role, Run};

use super::stored_config;
use crate::error::{Error, Result, suggest};
use crate::folder::RunFolder;
use crate::generate::{self, Shard};
use crate::study::{AGENT_MODEL, Ask, Call, Texts};
use crate::terminal;

/// What is not named is the first of its kind in the run's config.
#[derive(clap::Args)]
pub struct Arguments {
    /// The run folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The question's id [default: the first]
    #[arg(long, value_name = "ID")]
    question: Option<String>,
    /// The model's name in the config [default: the first]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// single, sequential, parallel, or one of the config's own [default: the first]
    #[arg(long, value_name = "NAME")]
    condition: Option<String>,
    /// The number of answers in a round [default: the smallest]
    #[arg(long, short)]
    k: Option<usize>,
    /// Counted from 1
    #[arg(long, default_value_t = 1, value_name = "N")]
    replicate: usize,
    /// Print only this round
    #[arg(long, value_name = "N")]
    round: Option<usize>,
}

/// Replays the journal, and keeps each call.
struct Witness {
    journal: Client,
    calls: Mutex<Vec<Call>>,
}

impl Ask for Witness {
    async fn ask(&self, call: Call) -> Texts {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner).push(call.clone());
        Ask::ask(&self.journal, call).await
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = RunFolder::new(&arguments.folder);
    let mut config = stored_config(&folder)?;
    let study = &mut config.study;
    config.setup.models.retain(|model| model.has_episodes);
    keep_one("model", &mut config.setup.models, arguments.model.as_ref(), |model| model.speaker.name.clone())?;
    keep_one("question", &mut study.questions, arguments.question.as_ref(), |question| question.id.clone())?;
    keep_one("condition", &mut study.conditions, arguments.condition.as_ref(), |condition| condition.name.clone())?;
    keep_one("k", &mut study.k, arguments.k, ToString::to_string)?;
    keep_one("replicate", &mut (1..=study.replicates).collect(), Some(arguments.replicate), ToString::to_string)?;
    keep_one("round", &mut (1..=study.rounds).collect(), arguments.round, ToString::to_string)?;

    let (sender, records) = std::sync::mpsc::channel();
    let question = study.questions[0].id.clone();
    let journal = Journal::open(&folder.journal(), move |record| {
        if record.address.text("question") == Some(&question) {
            drop(sender.send(record.clone()));
        }
    })?;
    let records: Vec<Record> = records.try_iter().collect();
    let journal = Client::replaying(Arc::new(Run::new(journal, Inputs::default(), study.seed)));
    let witness = Arc::new(Witness { journal, calls: Mutex::default() });
    let episodes = generate::play_all(&config, &witness, Shard::WHOLE)?;

    let mut calls = witness.calls.lock().unwrap_or_else(PoisonError::into_inner);
    calls.retain(|call| call.address.number("replicate") == Some(arguments.replicate));
    calls.sort_by_key(|call| (call.address.number("round"), call.address.number("agent")));
    let study = &config.study;
    terminal::print(format!(
        "Model {}, question {}, condition {}, k = {}, replicate {}",
        config.setup.models[0].speaker.name,
        study.questions[0].id,
        study.conditions[0].name,
        study.k[0],
        arguments.replicate
    ));
    let shown: Vec<&Call> = calls
        .iter()
        .filter(|call| arguments.round.is_none_or(|round| call.address.number("round") == Some(round)))
        .collect();
    shown.iter().for_each(|call| terminal::print(format_call(call, &records)));
    let supplied = episodes.iter().filter(|episode| episode.is_supplied && episode.id.replicate == arguments.replicate);
    let mut supplied: Vec<_> = supplied.flat_map(|episode| (1..).zip(&episode.rounds)).collect();
    supplied.retain(|(round, _)| arguments.round.is_none_or(|wanted| wanted == *round));
    for (round, answers) in &supplied {
        terminal::print(format!("\n== Round {round} =="));
        answers.iter().for_each(|answer| terminal::print(block("supplied", answer)));
    }
    if shown.is_empty() && supplied.is_empty() {
        terminal::print("\nThe episode has not reached that round.");
    }
    Ok(())
}

pub fn format_prompt(request: &Request) -> String {
    let messages = request.messages.iter().map(|message| match message.role {
        Role::System => block("system", &message.content),
        Role::User => block("user", &message.content),
        Role::Assistant => block("assistant", &message.content),
    });
    messages.collect::<Vec<_>>().join("\n")
}

fn format_call(call: &Call, records: &[Record]) -> String {
    let title = match (call.address.number("round"), call.address.number("agent")) {
        (Some(round), Some(agent)) => {
            let model = call.address.text(AGENT_MODEL).map(|model| format!(" ({model})"));
            format!("Round {round}, agent {agent}{}", model.unwrap_or_default())
        }
        _ => "Perspectives".to_owned(),
    };
    let mut blocks = vec![format!("\n== {title} =="), format_prompt(&call.request)];
    let digest = call.request.digest();
    for record in records.iter().filter(|record| record.digest == digest) {
        let attempt = record.address.number("attempt").unwrap_or(1);
        if record.address == call.address.with("attempt", attempt) {
            let heading = match &record.outcome {
                Outcome::Accepted { .. } if attempt == 1 => "reply".to_owned(),
                Outcome::Accepted { .. } => format!("reply, attempt {attempt}"),
                Outcome::Rejected(failure) | Outcome::Failed(failure) => {
                    format!("attempt {attempt}, {}: {failure}", failure.kind)
                }
                Outcome::Error(failure) => format!("not delivered, {}: {failure}", failure.kind),
            };
            blocks.push(block(&heading, record.reply.as_ref().map_or("", |reply| &reply.text)));
        }
    }
    if blocks.len() == 2 {
        blocks.push(block("not asked yet", ""));
    }
    blocks.join("\n")
}

/// Indented, so that no text can pass for a heading.
fn block(heading: &str, text: &str) -> String {
    text.lines().fold(format!("[{heading}]"), |block, line| block + format!("\n  {line}").trim_end_matches(' '))
}

fn keep_one<T>(
    part: &str,
    items: &mut Vec<T>,
    wanted: Option<impl ToString>,
    name: impl Fn(&T) -> String,
) -> Result<()> {
    if let Some(wanted) = wanted.map(|wanted| wanted.to_string()) {
        let known: Vec<String> = items.iter().map(&name).collect();
        items.retain(|item| name(item) == wanted);
        if items.is_empty() {
            return Err(Error::Input(format!(
                "this run has no {part} `{wanted}`; {}",
                suggest(&wanted, known.iter().map(String::as_str))
            )));
        }
    }
    items.truncate(1);
    Ok(())
}
