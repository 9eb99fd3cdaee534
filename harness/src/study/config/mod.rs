//! Reads and checks the study's config.

mod conditions;
mod file;
mod programs;
mod selector;
mod stored;
mod sweeps;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use file::QuestionsTable;
pub use file::{ContrastTable, StudyFile};
use itertools::Itertools;
pub use stored::write_starter;

use super::calls_made::CallsMade;
use super::condition::Condition;
use super::grid::Grid;
use super::judge::Judge;
use super::prompts::{MATCHED, MATCHED_MIN_WORDS, PROMPT_SETS, PROMPTS};
use super::questions::Question;
use super::supplied::Expected;
use crate::analysis::comparison::Lead;
use crate::analysis::measures::Measure;
use crate::analysis::sets::PAPER_CONDITIONS;
use crate::config::{
    Checked, ConfigText, MAX_REPLICATES, Problem, ScoringTable, Speaker, refuse_keys, require, require_distinct,
    require_within,
};
use crate::config::{Edition, MULTILINGUAL_EMBEDDER};
use crate::embedding::default_model_for;
use crate::error::suggest;
use crate::events::Events;
use crate::models::prompts::Templates;
use crate::run::{CheckedConfig, default_set};

/// Stands in the `model` column where only users' own systems answer.
const NO_MODEL: &str = "own";
const MAX_CONDITIONS: usize = 32;
const MAX_K: usize = 256;
/// A server's grammar grows with the floor, and llama-server refuses a large one.
const MAX_FLOOR: usize = 300;
const MAX_ROUNDS: usize = 1000;
/// An episode's answers are all compared with each other, so the time to score it grows with their square.
const MAX_EPISODE_ANSWERS: usize = 10_240;

pub struct Study {
    pub grid: Grid,
    /// The models that go through the grid.
    pub studied: Vec<Speaker>,
    pub judge: Option<Judge>,
    /// Those that the config asks for.
    pub measures: Vec<Measure>,
    /// The config's own choice, which the command line overrides.
    pub(super) lead: Lead,
    pub(super) calls_made: Mutex<CallsMade>,
    /// The config, with its defaults filled in.
    pub(super) file: StudyFile,
    /// The prompt files that each condition has of its own.
    pub(super) own_prompts: BTreeMap<String, Templates>,
}

impl Study {
    /// The names of the models that conditions choose for their agents, and of the conditions' programs.
    pub fn agent_models(&self) -> impl Iterator<Item = &str> {
        let plans = self.grid.conditions.iter().filter_map(|condition| condition.plan());
        let programs = self.grid.conditions.iter().filter_map(|condition| Some(&condition.program()?.speaker));
        plans.flat_map(|plan| &plan.speakers).chain(programs).map(|speaker| speaker.name.as_str())
    }
}

pub fn read(text: &ConfigText, events: &Events) -> Checked<CheckedConfig> {
    let mut file = sweeps::parse(text)?;
    let folder = text.folder();
    let rounds = file.rounds;
    let replicates = *file.replicates.get_or_insert(1);
    require_within("rounds", Some(rounds), 1..=MAX_ROUNDS)?;
    require_within("replicates", Some(replicates), 1..=MAX_REPLICATES)?;
    file.k.iter().try_for_each(|&k| require_within("k", Some(k), 1..=MAX_K))?;
    require_distinct("k", &file.k)?;
    file.k.sort_unstable();
    let largest_k = file.k.last().copied().unwrap_or(1);
    // A run that is already stored must open, whatever its size.
    require(
        largest_k * rounds <= MAX_EPISODE_ANSWERS || text.is_stored(),
        "rounds",
        format!(
            "{rounds} rounds at k = {largest_k} make episodes of {} answers, and at most {MAX_EPISODE_ANSWERS} can be \
             scored; lower `rounds` or `k`",
            largest_k * rounds
        ),
    )?;

    let names_embedder = file.scoring.embedders.is_some();
    let mut setup = file.setup(text)?;
    let measures = measures(&file.scoring).map_err(|problem| problem.within("scoring"))?;
    let mut studied =
        setup.models.iter().filter(|model| model.has_episodes).map(|model| model.speaker.clone()).collect_vec();
    let has_model = !studied.is_empty();
    studied.extend((!has_model).then(|| Speaker::of_program(NO_MODEL)));
    let judge = setup.judge(file.judge.as_ref(), Some("questions"))?;
    let questions =
        questions(&file.questions, folder, largest_k, events).map_err(|problem| problem.within("questions"))?;
    if !names_embedder && setup.scoring.edition != Edition::First {
        let texts = questions.iter().map(|question| question.text.as_str()).collect_vec();
        file.scoring.embedders = None;
        if default_model_for(&texts, events) == MULTILINGUAL_EMBEDDER {
            file.scoring.default_to_multilingual();
        }
        setup = file.setup(text)?;
    }
    file.prompts.set.get_or_insert_with(|| default_set(text, &setup.name, MATCHED));
    let templates = Templates::chosen(&file.prompts, &PROMPTS, &PROMPT_SETS, folder)?;
    require_within("min_words", file.min_words, 0..=MAX_FLOOR)?;
    let judge = judge.zip(file.judge.as_ref()).map(|(speaker, table)| Judge::new(speaker, table, &templates));
    file.min_words = file.min_words.or((has_model && templates.set() == MATCHED).then_some(MATCHED_MIN_WORDS));
    let min_words = file.min_words;

    let expected = Expected {
        models: &studied.iter().map(|speaker| speaker.name.as_str()).collect_vec(),
        questions: &questions.iter().map(|question| question.id.as_str()).collect_vec(),
        k: &file.k,
        replicates,
        rounds,
    };
    programs::add_functions(&mut file.condition, text)?;
    let surroundings =
        conditions::Surroundings { text, setup: &setup, templates: &templates, min_words, expected, events };
    let (conditions, own_prompts) = conditions::check(file.conditions.as_deref(), &file.condition, &surroundings)?;
    let selects = conditions.iter().any(Condition::selects);
    if selects && !names_embedder {
        selector::add_second_embedder(&mut file.scoring);
        setup = file.setup(text)?;
    }
    let selector = selector::check(&mut file.scoring, &setup.scoring, selects).map_err(|it| it.within("scoring"))?;
    setup.models.extend(conditions.iter().filter_map(|condition| condition.program().cloned()));

    check_contrasts(&file)?;
    let lead = lead(&file.scoring, &conditions, judge.is_some()).map_err(|problem| problem.within("scoring"))?;
    // `conditions` may leave out some that the contrasts name.
    let runs = |name: &String| conditions.iter().any(|condition| condition.name == *name);
    file.contrast.retain(|ContrastTable { a, b }| runs(a) && runs(b));

    let min_words = min_words.filter(|&words| words > 0);
    let grid = Grid {
        seed: setup.seed,
        rounds,
        k: file.k.clone(),
        replicates,
        min_words,
        conditions,
        questions,
        templates,
        has_model,
        selector,
    };
    let study = Study { grid, studied, judge, measures, lead, calls_made: Mutex::default(), file, own_prompts };
    Ok(CheckedConfig { setup, scenario: Arc::new(study) })
}

fn lead(table: &ScoringTable, conditions: &[Condition], has_judge: bool) -> Checked<Lead> {
    let headline = table.headline.as_deref().map(Measure::of_column).transpose();
    let headline = headline.map_err(|problem| Problem::new("headline", problem))?;
    require(has_judge || !headline.is_some_and(Measure::needs_judge), "headline", "this measure needs a [judge]")?;
    let names = || conditions.iter().map(|condition| condition.name.as_str());
    if let Some(baseline) = table.baseline.as_deref().filter(|&baseline| names().all(|name| name != baseline)) {
        return Err(Problem::new(
            "baseline",
            format!("there is no condition `{baseline}`; {}", suggest(baseline, names())),
        ));
    }
    Ok(Lead { headline, baseline: table.baseline.clone() })
}

fn measures(table: &ScoringTable) -> Checked<Vec<Measure>> {
    let named =
        table.measures.iter().map(|name| name.parse().map_err(|problem: String| Problem::new("measures", problem)));
    Measure::chosen(&table.orders, &named.collect::<Checked<Vec<_>>>()?, table.rarefy)
        .map_err(|problem| Problem::new("orders", problem))
}

fn check_contrasts(file: &StudyFile) -> Checked<()> {
    let known = || PAPER_CONDITIONS.into_iter().chain(file.condition.iter().map(|table| table.name.as_str()));
    let mut pairs = BTreeSet::new();
    for (index, ContrastTable { a, b }) in file.contrast.iter().enumerate() {
        for (key, name) in [("a", a), ("b", b)] {
            let problem = format!("there is no condition `{name}`; {}", suggest(name, known()));
            require(known().any(|known| known == name), &format!("contrast.{index}.{key}"), problem)?;
        }
        let key = format!("contrast.{index}.b");
        require(a != b, &key, "a contrast needs two different conditions")?;
        require(pairs.insert((a.min(b), a.max(b))), &key, format!("`{a}` and `{b}` already have a contrast"))?;
    }
    Ok(())
}

fn questions(table: &QuestionsTable, folder: &Path, largest_k: usize, events: &Events) -> Checked<Vec<Question>> {
    refuse_keys("questions that no `path` names", &[("texts", table.texts.is_some() && table.path.is_some())])?;
    let mut questions = if let Some(path) = &table.path {
        Question::read(&folder.join(path), &table.reading()?, &table.columns.clone().unwrap_or_default(), events)?
    } else {
        let keys = [&[("columns", table.columns.is_some())], &table.reading_keys()[..]].concat();
        refuse_keys("a file that `path` names", &keys)?;
        table.texts.as_deref().map_or_else(Question::built_in, Question::of_texts)?
    };
    if let Some(categories) = &table.categories {
        require_distinct("categories", categories)?;
        let known: BTreeSet<&str> = questions.iter().map(|question| question.category.as_str()).collect();
        if let Some(unknown) = categories.iter().find(|category| !known.contains(category.as_str())) {
            return Err(Problem::new(
                "categories",
                format!("no question has the category `{unknown}`; {}", suggest(unknown, known)),
            ));
        }
        questions.retain(|question| categories.contains(&question.category));
    }
    require(table.per_category != Some(0), "per_category", "`per_category` is 0, but must be at least 1")?;
    let questions = Question::first_of_each_category(questions, table.per_category.unwrap_or(usize::MAX));
    match questions.iter().find(|question| (1..largest_k).contains(&question.perspectives.len())) {
        Some(Question { id, perspectives, .. }) => Err(Problem::new(
            "path",
            format!("k = {largest_k} needs as many perspectives, but the question `{id}` has {}", perspectives.len()),
        )),
        None => Ok(questions),
    }
}
