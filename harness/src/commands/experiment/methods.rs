//! What a run did and what it cost, in the words of a paper's methods section.

use std::collections::{BTreeMap, BTreeSet};

use divlab_runtime::Precision;
use indicatif::HumanCount;
use serde_json::json;

use crate::analysis::{Encoder, TextTable, cells};
use crate::config::{Config, Model, Setup, Source};
use crate::episode::PAPER_CONDITIONS;
use crate::generate::{Accounts, Judged, Ledger, Tally};
use crate::prompts::Templates;
use crate::study::{Condition, Conditioning, History, PROMPTS, Plan, Question, Sight};
use crate::terminal::{count, dollars};

const PAPER_K: [usize; 4] = [2, 4, 8, 16];
const PAPER_QUESTIONS: usize = 300;

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn paragraphs(config: &Config, encoders: &[Encoder], judged: &Judged) -> Vec<String> {
    let study = &config.study;
    let categories: BTreeSet<&String> = study.questions.iter().map(|question| &question.category).collect();
    let mut paragraphs = vec![
        format!(
            "With divlab {} and the seed {}, each model answered {} in {}, under each condition below, for {} of k answers \
             (k = {}), in {}. Conditions that use perspectives shared one list for each model, question, k and replicate. \
             A malformed or truncated reply was asked for again; if that failed, the episode ended, and only its whole rounds were scored.",
            env!("CARGO_PKG_VERSION"),
            study.seed,
            count(study.questions.len(), "question"),
            count(categories.len(), "category"),
            count(study.rounds, "round"),
            list(&study.k),
            count(study.replicates, "replicate"),
        ),
        format!(
            "Each episode's answers were embedded with {}, and scored by the Vendi Score (Friedman and Dieng, 2023) of their cosine \
             similarities. Replicates were averaged within a question. Conditions were compared by two-sided t-tests, paired by \
             question, on the questions that both had completed. Holm's adjustment covered all models, values of k, rounds and pairs \
             of one scope and embedder, at a level of 0.05.",
            encoders[0].label
        ),
    ];
    if let Some(judge) = &config.judge {
        let questions: BTreeSet<&str> = judged.ratings.iter().map(|(item, _)| item.question_id).collect();
        paragraphs.push(format!(
            "Validity is model-labelled: {} rated {} to {}, one at a time and blind to condition{}. An answer is valid if it is on \
             topic and sound. Its quality is its rating from 1 to 5 divided by 5, or 0 if it is not valid.",
            judge.speaker.name, count(judged.ratings.len(), "distinct answer"), count(questions.len(), "question"),
            judge.speaker.sampling.temperature.map(|temperature| format!(", at temperature {temperature}")).unwrap_or_default(),
        ));
    }
    paragraphs
}

pub fn settings(config: &Config, accounts: &Accounts, encoders: &[Encoder]) -> Vec<TextTable> {
    let condition = |condition: &Condition| {
        let design = condition.plan().map_or("Answers from another system, supplied as a file.".to_owned(), describe);
        cells!["name" => condition.name, "design" => design]
    };
    let note = "The prompts and every setting are in the run folder, under inputs.";
    let conditions = TextTable::new("Conditions", note, 2, config.study.conditions.iter().map(condition));
    [conditions].into_iter().chain(models_and_embedders(&config.setup, accounts, encoders)).collect()
}

pub fn models_and_embedders(setup: &Setup, accounts: &Accounts, encoders: &[Encoder]) -> [TextTable; 2] {
    let model = |Model { speaker, source, .. }: &Model| {
        let (provider, version) = match source {
            Source::Local { revision, precision, .. } => {
                (format!("local, {}", precision.unwrap_or_default()), revision.clone().unwrap_or_default())
            }
            Source::Server { endpoint, .. } => {
                (endpoint.provider.name.to_owned(), list(accounts.suspicions.served_as(&speaker.name)))
            }
        };
        let sampling = &speaker.sampling;
        let set = [("temperature", sampling.temperature), ("top_p", sampling.top_p)];
        let set = set.into_iter().filter_map(|(name, value)| Some((name, json!(value?))));
        let set = set.chain(sampling.extra.iter().map(|(name, value)| (name.as_str(), value.clone())));
        cells![
            "name" => speaker.name,
            "model" => speaker.model,
            "provider" => provider,
            "version" => version,
            "sampling" => list(set.map(|(name, value)| format!("{name} {value}"))),
            "token cap" => speaker.max_tokens_per_answer,
        ]
    };
    let embedder = |Encoder { label, revision, .. }: &Encoder| cells!["name" => label, "version" => revision.clone().unwrap_or_else(|| list(accounts.suspicions.served_as(label)))];
    [
        TextTable::new("Models", "The token cap is for each answer.", 5, setup.models.iter().map(model)),
        TextTable::new("Embedders", "", 2, encoders.iter().map(embedder)),
    ]
}

fn describe(Plan { design, speakers, temperature, .. }: &Plan) -> String {
    let whose = |sight: &Sight| match sight {
        Sight::All => "all answers".to_owned(),
        Sight::None => "no answers".to_owned(),
        Sight::Own => "its own answers".to_owned(),
        Sight::Ring => "answers along a ring".to_owned(),
        Sight::Star => "answers along a star".to_owned(),
        Sight::Graph(edges) => format!("answers along the graph {}", json!(edges)),
    };
    let calls = match design.answers_per_call {
        None => "One call gives all k answers".to_owned(),
        Some(answers) => format!("Each call gives {}", count(answers, "answer")),
    };
    let conditioning = match design.conditioning {
        Conditioning::Own => "each from its perspective",
        Conditioning::All => "each from its perspective and knowing all others",
        Conditioning::None => "with no perspectives",
        Conditioning::Personas => "each as a persona",
    };
    let earlier =
        design.last_rounds.map_or("earlier rounds".to_owned(), |last| format!("the last {}", count(last, "round")));
    let within = (design.within_round != Sight::None)
        .then(|| format!(", and {} given before it in this round", whose(&design.within_round)));
    let further = [
        (design.history == History::Conversation).then(|| " History is one continuing conversation.".to_owned()),
        design.probabilities.then(|| " Answers are listed with probabilities.".to_owned()),
        design.max_words.map(|words| format!(" Answers are asked to keep to {words} words.")),
        temperature.map(|temperature| format!(" The temperature is {temperature}.")),
        (!speakers.is_empty())
            .then(|| format!(" The agents are, in turn: {}.", list(speakers.iter().map(|speaker| &speaker.name)))),
    ];
    let further: String = further.into_iter().flatten().collect();
    format!(
        "{calls}, {conditioning}. It sees {} of {earlier}{}.{further}",
        whose(&design.between_rounds),
        within.unwrap_or_default()
    )
}

pub fn departures(config: &Config) -> Vec<String> {
    let study = &config.study;
    let built_in = Question::built_in().unwrap_or_default();
    let is_built_in = study.questions.iter().all(|own| built_in.iter().any(|known| known.text == own.text));
    let set = study.templates.set();
    let unedited = Templates::built_in(&PROMPTS, set);
    let prompts = if Templates::OF_PAPER.iter().any(|name| study.templates.text(name) != unedited.text(name)) {
        "edited for this run".to_owned()
    } else {
        format!("divlab's set `{}`, in its own words. The paper prints its own in appendix A.2", set.name)
    };
    let names = || study.conditions.iter().map(|condition| condition.name.as_str());
    let held: Vec<&String> = config
        .setup
        .models
        .iter()
        .filter(|model| model.speaker.one_sentence)
        .map(|model| &model.speaker.name)
        .collect();
    let embedder = &config.setup.scoring.embedders[0].name;
    let departures = [
        Some(format!(
            "Models: {}. The paper used Gemini 2.5 Flash-Lite, Qwen3-32B and GPT-4.1 mini.",
            list(config.studied_models().map(|model| &model.speaker.model))
        )),
        Some(format!(
            "Questions: {} {}. The paper's {PAPER_QUESTIONS} are unpublished.",
            study.questions.len(),
            if is_built_in { "from divlab's own set, which is model-written" } else { "from a file" }
        )),
        Some(format!("Prompts: {prompts}.")),
        study.questions.iter().any(|question| !question.perspectives.is_empty())
            .then(|| "Perspectives: those that the question file gives were not written by the model.".to_owned()),
        (study.k != PAPER_K).then(|| format!("k: {}. The paper used {}.", list(&study.k), list(PAPER_K))),
        (!names().eq(PAPER_CONDITIONS)).then(|| format!("Conditions: {}. The paper compared {}.", list(names()), list(PAPER_CONDITIONS))),
        (!held.is_empty()).then(|| format!("Decoding: a grammar held each answer of {} to one sentence.", list(held))),
        (embedder != divlab_embed::DEFAULT_MODEL || config.setup.scoring.precision != Precision::F32)
            .then(|| format!("Embedder: {embedder} in {}. The paper used all-mpnet-base-v2.", config.setup.scoring.precision)),
        Some(
            "The number of rounds, the sampling settings, the layout of the history, the two scopes and the statistics are this run's \
             choices, where the paper is silent or unclear."
                .to_owned(),
        ),
    ];
    departures.into_iter().flatten().collect()
}

pub fn cost(ledger: &Ledger) -> TextTable {
    let mut groups: BTreeMap<(&str, &str), Vec<&Tally>> = BTreeMap::new();
    for (group, tally) in &ledger.groups {
        groups.entry((&group.agent_model, &group.condition)).or_default().push(tally);
    }
    let total = (("total", ""), ledger.groups.values().collect());
    let row = |((model, purpose), tallies): ((&str, &str), Vec<&Tally>)| {
        let tally = Tally::sum(tallies);
        cells![
            "model" => model,
            "for" => purpose,
            "calls" => HumanCount(tally.calls),
            "failed requests" => HumanCount(tally.failures.values().sum()),
            "input tokens" => HumanCount(tally.usage.input),
            "output tokens" => HumanCount(tally.usage.output),
            "cost" => tally.cost().map_or("unknown".to_owned(), dollars),
        ]
    };
    let note = "All that the journal holds. Failed requests include those that later succeeded. A cost is unknown without `prices`.";
    TextTable::new("Cost", note, 2, groups.into_iter().chain([total]).map(row))
}
