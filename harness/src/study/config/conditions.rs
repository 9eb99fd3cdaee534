//! `conditions`, and the `[[condition]]` tables, checked.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use toml::Value;

use super::file::ConditionTable;
use super::{MAX_CONDITIONS, MAX_FLOOR, MAX_K, MAX_ROUNDS, programs};
use crate::analysis::sets::{PAPER_CONDITIONS, condition_rank};
use crate::config::{
    Checked, ConfigText, Model, Problem, Setup, refuse_keys, require, require_distinct, require_name, require_within,
};
use crate::error::suggest;
use crate::events::Events;
use crate::models::prompts::Templates;
use crate::study::condition::{Condition, Origin, Plan};
use crate::study::design::{AgentDesign, Conditioning, History, Visibility};
use crate::study::prompts::PROMPTS;
use crate::study::supplied::{Expected, Supplied};

/// These stand in the `condition` column of usage.csv.
const RESERVED: [&str; 3] = ["perspectives", "judge", "embeddings"];
const MAX_REVISIONS: usize = 10;
const MAX_CANDIDATES: usize = 32;
const VISIBILITIES: [(&str, Visibility); 5] = [
    ("all", Visibility::All),
    ("none", Visibility::None),
    ("own", Visibility::Own),
    ("ring", Visibility::Ring),
    ("star", Visibility::Star),
];

/// The rest of the config, which a condition is checked against.
pub(super) struct Surroundings<'a> {
    pub text: &'a ConfigText,
    pub setup: &'a Setup,
    pub templates: &'a Templates,
    /// The run's floor.
    pub min_words: Option<usize>,
    pub expected: Expected<'a>,
    pub events: &'a Events,
}

impl Surroundings<'_> {
    /// Whether a model goes through the grid. Without one, only users' own systems can answer.
    fn has_model(&self) -> bool {
        self.setup.models.iter().any(|model| model.has_episodes)
    }
}

/// The conditions to run, in the order of the files' rows, and the prompt files that each has of its own.
///
/// `listed` picks among the paper's three. Every table runs too, unless `listed` names some of them.
pub(super) fn check(
    listed: Option<&[String]>,
    tables: &[ConditionTable],
    surroundings: &Surroundings,
) -> Checked<(Vec<Condition>, BTreeMap<String, Templates>)> {
    let all_of_paper = PAPER_CONDITIONS.map(str::to_owned);
    let has_model = surroundings.has_model();
    let listed = listed.unwrap_or(if has_model { &all_of_paper } else { &[] });
    let is_users = |table: &ConditionTable| table.command.is_some() || table.answers.is_some();
    let names_papers = listed.iter().any(|name| all_of_paper.contains(name));
    if !has_model && (tables.is_empty() || names_papers || !tables.iter().all(is_users)) {
        surroundings.setup.require_model()?;
        return Err(Problem::new(
            "models.0.episodes",
            "every model has `episodes = false`, so there is nothing to run",
        ));
    }
    if tables.is_empty() || !listed.is_empty() {
        require_distinct("conditions", listed)?;
    }
    let known = || PAPER_CONDITIONS.into_iter().chain(tables.iter().map(|table| table.name.as_str()));
    if let Some(name) = listed.iter().find(|name| known().all(|known| known != *name)) {
        return Err(Problem::new("conditions", format!("unknown condition `{name}`; {}", suggest(name, known()))));
    }
    require(
        tables.len() <= MAX_CONDITIONS,
        "condition",
        format!("there are over {MAX_CONDITIONS} [[condition]] tables, counting each value of a sweep"),
    )?;

    let mut conditions = Vec::new();
    let mut own_prompts = BTreeMap::new();
    for (name, design) in listed.iter().filter_map(|name| Some((name, AgentDesign::of_paper(name)?))) {
        let design = AgentDesign { min_words: surroundings.min_words, ..design };
        let prompts = surroundings.templates.for_condition(&Templates::default(), &design);
        let prompts = prompts.map_err(|problem| Problem::new("prompts.path", problem))?;
        let plan = Plan { design, prompts, personas: Vec::new(), speakers: Vec::new(), temperature: None };
        conditions.push(Condition { name: name.clone(), origin: Origin::Generated(Box::new(plan)) });
    }
    let runs_all = tables.iter().all(|table| !listed.contains(&table.name));
    for table in tables {
        let name = &table.name;
        let mut check = || {
            require_name(name)?;
            let is_free = known().chain(RESERVED).filter(|known| known == name).count() == 1;
            require(is_free, "name", format!("the name `{name}` is taken; give this condition another"))?;
            if runs_all || listed.contains(name) {
                let own = table
                    .prompts
                    .as_ref()
                    .map(|path| Templates::read(&surroundings.text.folder().join(path), &PROMPTS))
                    .transpose()?;
                let origin = match &table.answers {
                    _ if table.command.is_some() => Origin::Program {
                        program: Box::new(programs::check(table, surroundings.text, surroundings.setup)?),
                        takes_perspectives: table.conditioning.map_or(has_model, |it| it != Conditioning::None),
                    },
                    Some(path) => Origin::Supplied(Arc::new(supplied(table, path, surroundings)?)),
                    None => Origin::Generated(Box::new(plan(table, &own.clone().unwrap_or_default(), surroundings)?)),
                };
                let lacks_writer = !has_model && matches!(origin, Origin::Program { takes_perspectives: true, .. });
                require(!lacks_writer, "conditioning", "perspectives need a model; add one, or remove `conditioning`")?;
                conditions.push(Condition { name: name.clone(), origin });
                own_prompts.extend(own.map(|own| (name.clone(), own)));
            }
            Ok(())
        };
        check().map_err(|problem: Problem| problem.within(format!("condition.{}", table.place)))?;
    }
    conditions.sort_by(|a, b| condition_rank(&a.name).cmp(&condition_rank(&b.name)));
    Ok((conditions, own_prompts))
}

fn supplied(table: &ConditionTable, path: &Path, surroundings: &Surroundings) -> Checked<Supplied> {
    table.refuse_other_keys("another kind of condition, and this one has `answers`", |key| {
        key == "answers" || table.reading_keys().contains(&(key, true))
    })?;
    let mut reading = table.reading()?;
    // A run folder's copy has the answers as they were scored.
    reading.verbatim |= surroundings.text.is_stored();
    Ok(Supplied::read(&surroundings.text.folder().join(path), &reading, &surroundings.expected, surroundings.events)?)
}

fn plan(table: &ConditionTable, own: &Templates, surroundings: &Surroundings) -> Checked<Plan> {
    refuse_keys("a condition with `answers`", &table.reading_keys())?;
    table.refuse_other_keys("a condition with `command`", |key| !programs::KEYS.contains(&key))?;
    let largest_k = surroundings.expected.k.iter().copied().max().unwrap_or(1);
    let design = AgentDesign { min_words: floor(table, surroundings.min_words)?, ..design(table, largest_k)? };
    let prompts = surroundings.templates.for_condition(own, &design);

    let mut personas = Vec::new();
    if design.conditioning == Conditioning::Personas {
        personas = table.personas.clone().unwrap_or_else(|| own.over(surroundings.templates).personas());
        require(personas.iter().all(|persona| !persona.trim().is_empty()), "personas", "a persona is empty")?;
        let problem = format!("k = {largest_k} needs as many `personas`, but there are {}", personas.len());
        require(personas.len() >= largest_k, "personas", problem)?;
    } else {
        refuse_keys("`conditioning = \"personas\"`", &[("personas", table.personas.is_some())])?;
    }

    let models = match (&table.model, &table.agent_models) {
        (None, None) => Vec::new(),
        (Some(name), None) => vec![Model::named(&surroundings.setup.models, "model", name)?],
        (None, Some(names)) if !names.is_empty() => names
            .iter()
            .map(|name| Model::named(&surroundings.setup.models, "agent_models", name))
            .collect::<Checked<_>>()?,
        _ => return Err(Problem::new("agent_models", "give either one `model`, or a list of `agent_models`")),
    };
    let own_models = surroundings.setup.models.iter().filter(|model| model.has_episodes && models.is_empty());
    for model in models.iter().copied().chain(own_models) {
        model.require_takes(table.temperature)?;
        // A run that is already stored must open.
        model.require_obeys(table.temperature.filter(|_| !surroundings.text.is_stored()))?;
    }
    Ok(Plan {
        design,
        prompts: prompts.map_err(|problem| Problem::new("prompts", problem))?,
        personas,
        speakers: models.iter().map(|model| model.speaker.clone()).collect(),
        temperature: table.temperature,
    })
}

fn design(table: &ConditionTable, largest_k: usize) -> Checked<AgentDesign> {
    let like = table.like.as_deref().unwrap_or("parallel");
    let mut design = AgentDesign::of_paper(like).ok_or_else(|| {
        Problem::new(
            "like",
            format!("`like` must name one of the paper's conditions; {}", suggest(like, PAPER_CONDITIONS)),
        )
    })?;
    design.answers_per_call = match &table.answers_per_call {
        None => design.answers_per_call,
        Some(Value::String(word)) if ["all", "k"].contains(&word.as_str()) => None,
        Some(Value::Integer(count)) if (1..=MAX_K as i64).contains(count) => Some(*count as usize),
        _ => {
            return Err(Problem::new(
                "answers_per_call",
                format!("`answers_per_call` must be from 1 to {MAX_K}, or \"all\""),
            ));
        }
    };
    let agents = design.shares(largest_k).len();
    for (key, value, own) in [
        ("within_round", &table.within_round, &mut design.within_round),
        ("between_rounds", &table.between_rounds, &mut design.between_rounds),
    ] {
        if let Some(value) = value {
            *own = visibility(value, agents).map_err(|problem| Problem::new(key, format!("`{key}`: {problem}")))?;
        }
    }
    let sees_only_earlier = match &design.within_round {
        Visibility::Graph(edges) => edges.iter().all(|(agent, seen)| seen.iter().all(|other| other < agent)),
        visibility => *visibility != Visibility::Own,
    };
    require(sees_only_earlier, "within_round", "within a round, an agent can see only agents with lower numbers")?;

    require_within("last_rounds", table.last_rounds, 1..=MAX_ROUNDS)?;
    let is_forgetful = design.between_rounds == Visibility::None;
    refuse_keys("agents that see earlier rounds", &[("last_rounds", is_forgetful && table.last_rounds.is_some())])?;
    require_within("max_words", table.max_words, 1..=100_000)?;
    (design.last_rounds, design.max_words) = (table.last_rounds, table.max_words);
    design.conditioning =
        table.conditioning.or(table.personas.as_ref().map(|_| Conditioning::Personas)).unwrap_or(Conditioning::Own);
    design.history = table.history.unwrap_or(History::Pasted);
    design.probabilities = table.probabilities.unwrap_or(false);
    require_within("revisions", table.revisions, 0..=MAX_REVISIONS)?;
    require_within("candidates", table.candidates, 1..=MAX_CANDIDATES)?;
    (design.revisions, design.candidates) = (table.revisions.unwrap_or(0), table.candidates.unwrap_or(1));
    if design.history == History::Conversation {
        require(!design.selects(), "history", "a conversation cannot be combined with `candidates`")?;
        require(
            !is_forgetful,
            "history",
            "an agent in a conversation sees its own answers; use `between_rounds = \"own\"`",
        )?;
        require(!design.probabilities, "history", "a conversation cannot be combined with `probabilities`")?;
    }
    Ok(design)
}

/// A condition's own floor, or else the run's. One that asks for shorter answers than the run's floor allows has none.
fn floor(table: &ConditionTable, of_run: Option<usize>) -> Checked<Option<usize>> {
    let most = table.max_words.unwrap_or(usize::MAX);
    require_within("min_words", table.min_words, 0..=MAX_FLOOR)?;
    require(table.min_words <= Some(most), "min_words", "`min_words` is more than `max_words`; lower it")?;
    Ok(table.min_words.or(of_run.map(|least| if least <= most { least } else { 0 })))
}

fn visibility(value: &Value, agents: usize) -> Result<Visibility, String> {
    let form = "write a word, or a graph of who sees whom, such as { 2 = [1], 3 = [1, 2] }";
    let agent = |number: Option<i64>| match number.ok_or(form)? {
        number if (1..=agents as i64).contains(&number) => Ok(number as usize),
        number => Err(format!("there is no agent {number}; at the largest k they count from 1 to {agents}")),
    };
    match value {
        Value::String(word) => {
            (VISIBILITIES.into_iter().find(|(name, _)| name == word).map(|(_, visibility)| visibility))
                .ok_or_else(|| format!("unknown value `{word}`; {}", suggest(word, VISIBILITIES.map(|(name, _)| name))))
        }
        Value::Table(edges) => {
            let edge = |(viewer, seen): (&String, &Value)| {
                let seen = seen.as_array().ok_or(form)?.iter().map(|other| agent(other.as_integer()));
                Ok((agent(viewer.parse().ok())?, seen.collect::<Result<_, _>>()?))
            };
            edges.iter().map(edge).collect::<Result<_, _>>().map(Visibility::Graph)
        }
        _ => Err(form.to_owned()),
    }
}
