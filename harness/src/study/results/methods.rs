//! What a run did, in the words of a paper's methods section.

use std::collections::BTreeSet;

use divlab_runtime::Precision;
use indexmap::IndexMap;
use itertools::{Itertools, chain};
use serde_json::json;

use crate::analysis::report::{Line, Transcript};
use crate::analysis::sets::PAPER_CONDITIONS;
use crate::analysis::{TextTable, cells};
use crate::config::{Model, Setup, Source, Speaker};
use crate::embedding::Embedder;
use crate::models::prompts::Templates;
use crate::study::condition::{Condition, Origin, Plan};
use crate::study::config::Study;
use crate::study::design::{Conditioning, History, Visibility};
use crate::study::episode::Episode;
use crate::study::grid::Grid;
use crate::study::played::PlayedStudy;
use crate::study::prompts::PROMPTS;
use crate::study::questions::Question;
use crate::text::{count, listed};

const PAPER_K: [usize; 4] = [2, 4, 8, 16];
const PAPER_QUESTIONS: usize = 300;

fn list(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    items.into_iter().join(", ")
}

pub fn paragraphs(played: &PlayedStudy, setup: &Setup, embedder: &Embedder) -> Vec<String> {
    let PlayedStudy { study, episodes, ratings } = played;
    let grid = &study.grid;
    let categories: BTreeSet<&String> = grid.questions.iter().map(|question| &question.category).collect();
    let mut paragraphs = vec![
        format!(
            "With divlab {} and the seed {}, each model answered {} in {}, under each condition below, for {} of k \
             answers (k = {}), in {}. Conditions that use perspectives shared one list for each model, question, k and \
             replicate. A malformed or truncated reply was asked for again; if that failed, the episode (one \
             condition's answers to one question) ended, and \
             only its whole rounds were scored. {}",
            env!("CARGO_PKG_VERSION"),
            grid.seed,
            count(grid.questions.len(), "question"),
            count(categories.len(), "category"),
            count(grid.rounds, "round"),
            list(&grid.k),
            count(grid.replicates, "replicate"),
            left_out(episodes),
        ),
        models(study, setup),
        format!(
            "Each episode's answers were embedded with {}, and scored by the Vendi Score (Friedman and Dieng, 2023) of \
             their cosine similarities. Replicates were averaged within a question. Conditions were compared by \
             two-sided t-tests, paired by question, on the questions that both had completed. Holm's adjustment \
             covered all models, values of k, rounds and pairs of one scope and embedder, at a level of 0.05. \
             For the verdict it covered only the pairs among the paper's three conditions, and for planned contrasts only those.",
            embedder.described()
        ),
    ];
    if let Some(judge) = &study.judge {
        let temperature = judge.speaker.sampling.temperature.map(|value| format!(", at temperature {value}"));
        paragraphs.push(format!(
            "Validity is model-labelled: {} rated {} to {}, one at a time and blind to condition{}. An answer is valid \
             if it is on topic and sound. Its quality is its rating from 1 to 5 divided by 5, or 0 if it is not valid.",
            judge.speaker.name,
            count(ratings.len(), "distinct answer"),
            count(rated_questions(played), "question"),
            temperature.unwrap_or_default(),
        ));
    }
    paragraphs
}

/// How many questions have an answer that the judge has rated.
pub fn rated_questions(PlayedStudy { study, episodes, ratings }: &PlayedStudy) -> usize {
    let items = study.judge.iter().flat_map(|judge| judge.items(&study.grid, episodes));
    items.filter(|item| ratings.contains_key(&item.id())).map(|item| item.question_id).unique().count()
}

fn left_out(episodes: &[Episode]) -> String {
    match episodes.iter().filter(|episode| episode.cut_short.is_some()).count() {
        0 => format!("All {} were complete, so nothing was left out.", count(episodes.len(), "episode")),
        short => format!(
            "Of {}, {short} ended early or have yet to end. A mean leaves out the questions that any condition lacks.",
            count(episodes.len(), "episode")
        ),
    }
}

/// Those that gave answers.
fn models(study: &Study, setup: &Setup) -> String {
    let agents = study.grid.conditions.iter().filter_map(Condition::plan).flat_map(|plan| &plan.speakers);
    let names = study.studied.iter().chain(agents).map(|speaker| &speaker.name).collect_vec();
    let describe = |model: &Model| {
        let Speaker { name, model: id, max_tokens_per_answer, sampling, .. } = &model.speaker;
        let origin = match &model.source {
            Source::Local(local) => {
                let revision = local.revision.as_ref().map(|it| format!(" at revision {it}")).unwrap_or_default();
                format!("{revision}, run locally in {}", local.precision.unwrap_or_default())
            }
            _ => format!(", from the provider {}", model.provider()),
        };
        let unset = sampling.temperature.is_none().then(|| "its default temperature".to_owned());
        let cap = format!("at most {max_tokens_per_answer} tokens for each answer");
        format!(
            "The model `{name}` is {id}{origin}, with {}.",
            listed(&chain!(unset, model.speaker.settings(), [cap]).collect_vec())
        )
    };
    let described = setup.models.iter().filter(|model| names.contains(&&model.speaker.name)).map(describe);
    let replies = "Replies were asked for as JSON of a fixed schema. In the prompts below, a name in braces stands for \
        what each call filled in, and a list has a line for each item.";
    if study.grid.has_model {
        described.chain([replies.to_owned()]).join(" ")
    } else {
        "All answers came from other systems, with their own prompts and models.".to_owned()
    }
}

/// The exact templates. Conditions that have the same ones share an entry.
pub fn prompts(Study { grid, judge, .. }: &Study) -> Vec<Transcript> {
    let mut by_prompts: IndexMap<Vec<(&str, &str)>, Vec<&str>> = IndexMap::new();
    for (condition, plan) in grid.conditions.iter().filter_map(|it| Some((it, it.plan()?))) {
        let personas = (plan.design.conditioning == Conditioning::Personas).then_some(&plan.personas);
        let personas = personas.into_iter().flatten().map(|persona| ("a persona", persona.as_str()));
        by_prompts.entry(chain(plan.prompts.templates(), personas).collect()).or_default().push(&condition.name);
    }
    let of_file = |title: &str, file| (title.to_owned(), vec![("user", grid.templates.text(file))]);
    let writes_perspectives = grid.questions.iter().any(|question| grid.asks_for_perspectives(question));
    let all = chain!(
        by_prompts.into_iter().map(|(templates, names)| (format!("The prompts of {}", listed(&names)), templates)),
        writes_perspectives.then(|| of_file("The prompt for the perspectives", "perspectives.txt")),
        judge.as_ref().map(|judge| of_file("The judge's prompt", judge.prompt().file())),
    );
    let line = |(role, text): (&str, &str)| Line::Speech {
        speaker: role.to_owned(),
        text: text.to_owned(),
        flags: Vec::new(),
    };
    all.map(|(title, templates)| Transcript { title, lines: templates.into_iter().map(line).collect() }).collect()
}

pub fn conditions(grid: &Grid) -> TextTable {
    let condition = |condition: &Condition| {
        let design = match &condition.origin {
            Origin::Generated(plan) => describe(plan, grid.selector.as_deref().unwrap_or_default()),
            Origin::Supplied(_) => "Answers from another system, supplied as a file.".to_owned(),
            Origin::Program { takes_perspectives: false, .. } => {
                "Another program gets the question, and no perspectives. \
                It is asked until it has given k answers. If its last reply has too many, a random part is kept."
                    .to_owned()
            }
            Origin::Program { .. } => "Another program gives all k answers of a round. It gets the question, the \
                perspectives and its earlier answers, and has its own prompts and models."
                .to_owned(),
        };
        cells!["name" => condition.name, "design" => design]
    };
    TextTable::new("Conditions", "", 2, grid.conditions.iter().map(condition))
}

fn describe(Plan { design, prompts, speakers, temperature, .. }: &Plan, selector: &str) -> String {
    let whose = |visibility: &Visibility| match visibility {
        Visibility::All => "all answers".to_owned(),
        Visibility::None => "no answers".to_owned(),
        Visibility::Own => "its own answers".to_owned(),
        Visibility::Ring => "answers along a ring".to_owned(),
        Visibility::Star => "answers along a star".to_owned(),
        Visibility::Graph(edges) => format!("answers along the graph {}", json!(edges)),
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
    let within = (design.within_round != Visibility::None)
        .then(|| format!(", and {} given before it in this round", whose(&design.within_round)));
    let further = [
        (design.history == History::Conversation).then(|| " History is one continuing conversation.".to_owned()),
        (design.revisions > 0).then(|| {
            format!(
                " The agents then read all drafts and rewrite their own, in {}.",
                count(design.revisions, "revision")
            )
        }),
        design.selects().then(|| {
            format!(
                " Each round is played {} times, and the k answers that are most varied by {selector} are kept.",
                design.candidates
            )
        }),
        design.probabilities.then(|| " Answers are listed with probabilities.".to_owned()),
        prompts.are_keyed.then(|| " The reply names each perspective before its answer.".to_owned()),
        design.min_words.filter(|&words| words > 0).map(|words| format!(" Answers have a floor of {words} words.")),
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

pub fn departures(study: &Study, setup: &Setup) -> Vec<String> {
    let grid = &study.grid;
    if !grid.has_model {
        return vec!["None of the paper's conditions, models or prompts was used.".to_owned()];
    }
    let built_in = Question::built_in().unwrap_or_default();
    let is_built_in = grid.questions.iter().all(|own| built_in.iter().any(|known| known.text == own.text));
    let set = grid.templates.set();
    let unedited = Templates::built_in(&PROMPTS, set);
    let has_own = |it: &&Condition| {
        it.plan().is_some_and(|plan| {
            grid.templates.for_condition(&Templates::default(), &plan.design).as_ref() != Ok(&plan.prompts)
        })
    };
    let with_own = grid.conditions.iter().filter(has_own).map(|condition| &condition.name).collect_vec();
    let prompts = if Templates::OF_PAPER.iter().any(|name| grid.templates.text(name) != unedited.text(name)) {
        "edited for this run".to_owned()
    } else {
        format!("divlab's set `{}`, in its own words. The paper prints its own in appendix A.2", set.name)
    };
    let names = || grid.conditions.iter().map(|condition| condition.name.as_str());
    let held: Vec<&String> =
        setup.models.iter().filter(|model| model.speaker.one_sentence).map(|model| &model.speaker.name).collect();
    let embedder = &setup.scoring.embedders[0].name;
    let departures = [
        Some(format!(
            "Models: {}. The paper used Gemini 2.5 Flash-Lite, Qwen3-32B and GPT-4.1 mini.",
            list(study.studied.iter().map(|speaker| &speaker.model))
        )),
        Some(format!(
            "Questions: {} {}. The paper's {PAPER_QUESTIONS} are unpublished.",
            grid.questions.len(),
            if is_built_in { "from divlab's own set, which is model-written" } else { "from a file" }
        )),
        Some(format!("Prompts: {prompts}.")),
        (!with_own.is_empty()).then(|| format!("Conditions with prompts of their own: {}.", list(with_own))),
        grid.questions.iter().any(|question| !question.perspectives.is_empty())
            .then(|| "Perspectives: those that the question file gives were not written by the model.".to_owned()),
        (grid.k != PAPER_K).then(|| format!("k: {}. The paper used {}.", list(&grid.k), list(PAPER_K))),
        (!names().eq(PAPER_CONDITIONS))
            .then(|| format!("Conditions: {}. The paper compared {}.", list(names()), list(PAPER_CONDITIONS))),
        (!held.is_empty()).then(|| format!("Decoding: a grammar held each answer of {} to one sentence.", list(held))),
        (embedder != divlab_embed::DEFAULT_MODEL || setup.scoring.precision != Precision::F32)
            .then(|| format!("Embedder: {embedder} in {}. The paper used all-mpnet-base-v2.", setup.scoring.precision)),
        Some(
            "The number of rounds, the sampling settings, the layout of the history, the two scopes and the statistics \
             are this run's choices, where the paper is silent or unclear."
                .to_owned(),
        ),
    ];
    departures.into_iter().flatten().collect()
}
