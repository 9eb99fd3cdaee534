//! The study as the runner sees it.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use divlab_llm::Address;
use divlab_llm::journal::{Inputs, Record};

use super::condition::{Condition, Origin};
use super::config::Study;
use super::episode::Episode;
use super::played::PlayedStudy;
use super::rating::Ratings;
use super::{inputs, play, results, status};
use crate::analysis::measures::Measure;
use crate::analysis::sets::PAPER_CONDITIONS;
use crate::config::Setup;
use crate::error::{Error, Result, suggest};
use crate::models::{Choice, StandInRules};
use crate::run::{
    Analysis, AnalysisInputs, Axis, Context, EmbedderUse, Needs, Options, Played, Scenario, Status, Unjudged, WorkShare,
};
use crate::sync::lock;

/// The lengths of typical texts in bytes, which a dry run takes until a model has written some of its own.
const TYPICAL_ANSWER: usize = 140;
const TYPICAL_PERSPECTIVE: usize = 80;
const TYPICAL_WORD: usize = 7;

#[async_trait(?Send)]
impl Scenario for Study {
    fn needs(&self) -> Needs<'_> {
        Needs {
            players: self.studied.iter().map(|speaker| speaker.name.as_str()).chain(self.agent_models()).collect(),
            judge: self.judge.as_ref().map(|judge| judge.speaker.name.as_str()),
            embedders: self.grid.selector.as_deref().map_or(EmbedderUse::Scoring, EmbedderUse::PlayingAndScoring),
        }
    }

    fn check(&self, Options { lead, .. }: &Options) -> Result<()> {
        let lead = lead.or(&self.lead);
        let conditions = || self.grid.conditions.iter().map(|condition| condition.name.as_str());
        if let Some(baseline) = lead.baseline.as_deref().filter(|&baseline| conditions().all(|name| name != baseline)) {
            let choices = suggest(baseline, conditions());
            return Err(Error::Input(format!("--baseline: there is no condition `{baseline}`; {choices}")));
        }
        let mut measures = results::scores::measures(&self.measures, self.judge.is_some());
        match lead.choose(&mut measures, Measure::Vendi).map_err(Error::Input)? {
            headline if headline.needs_judge() && self.judge.is_none() => {
                Err(Error::Input(format!("--headline {headline} needs a [judge] in the config")))
            }
            _ => Ok(()),
        }
    }

    fn inputs(&self) -> Inputs {
        inputs::of_grid(&self.grid)
    }

    fn texts_file(&self) -> &'static str {
        results::ANSWERS
    }

    fn axes(&self) -> Vec<Axis> {
        let grid = &self.grid;
        vec![
            Axis::named("model", self.studied.iter().map(|speaker| &speaker.name)),
            Axis::named("question", grid.questions.iter().map(|question| &question.id)).sharded(),
            Axis::named("condition", grid.conditions.iter().map(|condition| &condition.name)),
            Axis::numbered("k", grid.k.iter().copied()),
            Axis::numbered("replicate", 1..=grid.replicates),
            Axis::numbered("round", 1..=grid.rounds),
        ]
    }

    fn store(&self, setup: &Setup, inputs: &Path) -> Result<()> {
        self.write_stored(setup, inputs)
    }

    async fn play(self: Arc<Self>, context: Context) -> Result<Box<dyn Played>> {
        let mut episodes = play::all_models(&self, context).await?;
        lock(&self.calls_made).add_spending_to(&mut episodes);
        Ok(Box::new(PlayedStudy { study: self, episodes, ratings: Ratings::default() }))
    }

    fn stand_in_rules(&self) -> StandInRules {
        let floor_of = |condition: &Condition| {
            let words = condition.plan().map_or(self.grid.min_words, |plan| plan.design.min_words)?;
            Some((condition.name.clone(), TYPICAL_WORD * words))
        };
        let may_give_few = |it: &Condition| it.program().is_some() && !it.needs_perspectives();
        let further = match self.grid.conditions.iter().any(may_give_few) {
            true => " A program that gives fewer than k answers at once takes up to k times as many calls.",
            false => "",
        };
        StandInRules {
            choice: Choice::First,
            floors: self.grid.conditions.iter().filter_map(floor_of).collect(),
            text: |schema| match schema {
                "perspectives" => ("<a perspective>", TYPICAL_PERSPECTIVE),
                _ => ("<an answer>", TYPICAL_ANSWER),
            },
            sample_rank,
            basis: format!(
                "Calls are exact, barring re-asks; equal answers are judged and embedded only once. Tokens are \
                 estimates: they take an answer to be {TYPICAL_ANSWER} characters long, or as long as the model's \
                 earlier ones in this run, and never shorter than `min_words`. They leave out thinking and discounts for cached prompts.{further}"
            ),
        }
    }

    fn observe(&self, record: &Record, cost: Option<f64>) {
        lock(&self.calls_made).add(record, cost);
        self.judge.iter().for_each(|judge| judge.observe(record));
    }
}

#[async_trait(?Send)]
impl Played for PlayedStudy {
    fn status(&self) -> Status {
        status::of(&self.episodes)
    }

    fn texts(&self) -> Vec<&str> {
        self.study.grid.texts_to_embed(&self.episodes).collect()
    }

    fn texts_for_checks(&self) -> Vec<&str> {
        self.episodes.iter().flat_map(Episode::rival_perspectives).collect()
    }

    fn write_texts(&self, draft: &Path) -> Result<()> {
        results::write_texts(&self.episodes, draft)
    }

    fn analyse(&self, analysis: &AnalysisInputs) -> Result<Analysis> {
        results::analyse(self, analysis)
    }

    async fn judge(&mut self, context: &Context) -> Unjudged {
        let Some(judge) = &self.study.judge else { return Unjudged::default() };
        let (ratings, reasons) = judge.rate_all(&self.study.grid, &self.episodes, context).await;
        self.ratings = ratings;
        Unjudged { noun: "answer", reasons }
    }

    fn is_empty(&self) -> bool {
        self.episodes.iter().all(|episode| episode.rounds.is_empty())
    }

    fn unlike_replies(&self, address: &Address) -> Option<(&'static str, &[Vec<String>])> {
        let wanted = WorkShare::Episode(address.clone());
        let episode = self.episodes.iter().find(|episode| wanted.holds(&episode.id.address()))?;
        let condition = self.study.grid.conditions.iter().find(|it| it.name == episode.id.condition)?;
        let word = match condition.origin {
            Origin::Supplied(_) => Some("supplied"),
            Origin::Program { takes_perspectives, .. } => (!takes_perspectives).then_some("kept"),
            Origin::Generated(_) => condition.selects().then_some("kept"),
        };
        Some((word?, &episode.rounds))
    }
}

/// Prefers a short prompt with some history, and a condition of one's own, which is the likeliest to need a look.
fn sample_rank(address: &Address) -> Vec<usize> {
    let is_papers = address.text("condition").is_some_and(|name| PAPER_CONDITIONS.contains(&name));
    match (address.number("round"), address.number("k")) {
        (Some(round), Some(k)) => vec![0, is_papers.into(), round.abs_diff(2), k],
        (None, Some(k)) => vec![1, k],
        (_, None) => vec![2],
    }
}
