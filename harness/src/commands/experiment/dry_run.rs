//! `divlab experiment --dry-run`: the bill, before any call.
//!
//! It plays the real study against stand-in replies, so its count of calls is the run's own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use divlab_llm::{AskError, Client, estimated_tokens};

use crate::commands::bill::{Bill, FILLER, Work};
use crate::config::Config;
use crate::episode::{Episode, PAPER_CONDITIONS};
use crate::error::Result;
use crate::folder::RunFolder;
use crate::generate::{self, Books, Models, Shard};
use crate::study::{Ask, Call, List, Texts, answerer};

/// Lengths of a typical text, in bytes, until a model has some of its own in the journal.
const TYPICAL_ANSWER: usize = 140;
const TYPICAL_PERSPECTIVE: usize = 80;
const TYPICAL_RATING_TOKENS: u64 = 18;

/// Replays what the journal holds, and bills the rest.
struct Estimator {
    journal: Client,
    retry_failed: bool,
    /// The mean length of each model's answers and perspectives so far.
    lengths: BTreeMap<(String, List), usize>,
    bill: Mutex<Bill>,
    sample: Mutex<Option<Call>>,
}

pub fn run(mut config: Config, folder: &RunFolder, shard: Shard, arguments: &super::Arguments) -> Result<()> {
    let (run, books) = Books::of_study(&mut config, folder, Models::TrustJournal)?;
    let run = Arc::new(run);
    let mut sizes: BTreeMap<(String, List), Vec<usize>> = BTreeMap::new();
    for episode in generate::replay(&config, &run, Shard::WHOLE)? {
        sizes
            .entry((episode.id.model.clone(), List::Answers))
            .or_default()
            .extend(episode.rounds.iter().flatten().map(String::len));
        sizes
            .entry((episode.id.model, List::Perspectives))
            .or_default()
            .extend(episode.perspectives.iter().map(String::len));
    }
    let lengths =
        sizes.into_iter().filter_map(|(key, sizes)| Some((key, sizes.iter().sum::<usize>().checked_div(sizes.len())?)));
    let estimator = Arc::new(Estimator {
        journal: Client::replaying(run),
        retry_failed: arguments.retry_failed,
        lengths: lengths.collect(),
        bill: Mutex::default(),
        sample: Mutex::default(),
    });
    let mut episodes = generate::play_all(&config, &estimator, shard)?;
    if !arguments.generate_only {
        estimator.bill_scoring(&config, folder, &mut episodes)?;
    }
    let bill = estimator.bill.lock().unwrap_or_else(PoisonError::into_inner);

    let sample = estimator.sample.lock().unwrap_or_else(PoisonError::into_inner);
    let basis = format!(
        "Calls are exact, barring re-asks; equal answers are judged and embedded only once. Tokens are estimates: they take \
         an answer to be {TYPICAL_ANSWER} characters long, or as long as the model's earlier ones in this run, and leave out \
         thinking and discounts for cached prompts."
    );
    bill.print(sample.as_ref().map(|call| (&call.address, &call.request)), &basis, &config.setup, folder, &books);
    Ok(())
}

const AN_ANSWER: &str = "<an answer>";

impl Estimator {
    /// Whether a call that replays to `error` would be made.
    fn would_ask(&self, error: &AskError) -> bool {
        self.retry_failed || *error == AskError::Unanswered
    }

    /// The judge's calls, and those for vectors.
    fn bill_scoring(&self, config: &Config, folder: &RunFolder, episodes: &mut [Episode]) -> Result<()> {
        // Stand-ins are all alike, but the answers that they stand for will differ.
        let answers = episodes.iter_mut().flat_map(|episode| episode.rounds.iter_mut().flatten());
        for (index, answer) in answers.filter(|answer| answer.starts_with(AN_ANSWER)).enumerate() {
            answer.replace_range(..AN_ANSWER.len(), &format!("{index:0width$}", width = AN_ANSWER.len()));
        }
        let bill = &mut *self.bill.lock().unwrap_or_else(PoisonError::into_inner);
        for (judge, item) in config
            .judge
            .iter()
            .flat_map(|judge| judge.items(&config.study, episodes).into_iter().map(move |item| (judge, item)))
        {
            let recorded = generate::block_on(async { Ok(judge.rate(&config.study, &item, &self.journal).await) })?;
            if recorded.is_err_and(|error| self.would_ask(&error)) {
                let input = judge.call(&config.study, &item).1.estimated_prompt_tokens();
                bill.add(&judge.speaker.name, Work::Judging, input, TYPICAL_RATING_TOKENS);
            }
        }
        bill.add_embeddings(&config.setup, folder, &config.study.texts_to_embed(episodes).collect::<Vec<_>>());
        Ok(())
    }
}

impl Ask for Estimator {
    async fn ask(&self, call: Call) -> Texts {
        match Ask::ask(&self.journal, call.clone()).await {
            Err(error) if self.would_ask(&error) => {}
            recorded => return recorded,
        }
        let model = call.address.text("model").unwrap_or_default().to_owned();
        let (list, label, typical) = match call.list {
            List::Perspectives => (List::Perspectives, "<a perspective>", TYPICAL_PERSPECTIVE),
            _ => (List::Answers, AN_ANSWER, TYPICAL_ANSWER),
        };
        let length = self.lengths.get(&(model, list)).copied().unwrap_or(typical);
        let texts = vec![label.to_owned() + &FILLER.to_string().repeat(length.saturating_sub(label.len())); call.count];
        let around = if list == call.list { r#""", "# } else { r#"{"text": "", "probability": 0.05}, "# };
        let reply_bytes = r#"{"": []}"#.len() + call.list.field().len() + call.count * (length + around.len());

        let bill = &mut *self.bill.lock().unwrap_or_else(PoisonError::into_inner);
        let work = Work::Study(call.address.number("k").unwrap_or(0));
        bill.add(
            answerer(&call.address),
            work,
            call.request.estimated_prompt_tokens(),
            estimated_tokens(reply_bytes as u64),
        );
        let sample = &mut *self.sample.lock().unwrap_or_else(PoisonError::into_inner);
        if sample.as_ref().is_none_or(|sample| sample_rank(&call) < sample_rank(sample)) {
            *sample = Some(call);
        }
        Ok(texts)
    }
}

/// Prefers a short prompt with some history, and breaks ties so that the sample is always the same.
fn sample_rank(call: &Call) -> impl Ord {
    let number = |part| call.address.number(part);
    // A condition of one's own is the likeliest to need a look.
    let is_papers = call.address.text("condition").is_some_and(|name| PAPER_CONDITIONS.contains(&name));
    (
        call.list == List::Perspectives,
        is_papers,
        number("round").map(|round| round.abs_diff(2)),
        number("k"),
        &call.address,
    )
}
