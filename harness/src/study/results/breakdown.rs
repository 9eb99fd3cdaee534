//! The study's ideas, contributions and saturation, by the first embedder.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::common_trials::CommonTrials;
use crate::analysis::breakdown::{Answers, Breakdown, Speakers};
use crate::analysis::measures::EmbeddedQuestion;
use crate::analysis::measures::ideas::{self, Idea, MAX_IDEA_TEXTS, Sorter};
use crate::analysis::report::Section;
use crate::analysis::sets::{Labelling, Role};
use crate::config::Edition;
use crate::error::Result;
use crate::run::AnalysisInputs;
use crate::study::episode::{Agent, Episode, EpisodeId};
use crate::text::count;

const LABELS: [(&str, Role); 5] = [
    ("model", Role::Facet),
    ("condition", Role::Level),
    ("k", Role::Facet),
    ("question_id", Role::Unit),
    ("replicate", Role::Replicate),
];

pub struct Sorted {
    /// For each episode, its answers' ideas. Empty where there were too many to sort.
    pub ideas: Vec<Vec<Option<Idea>>>,
    pub warnings: Vec<String>,
    granularity: Option<f64>,
}

impl Sorted {
    /// Sorts all conditions' answers together, for each model, k, question and replicate. `questions` are texts by id.
    pub fn of(episodes: &[Episode], questions: &HashMap<&str, &str>, analysis: &AnalysisInputs) -> Result<Self> {
        let (embedder, scoring) = (&analysis.embedders[0], &analysis.setup.scoring);
        let of_first =
            (scoring.edition == Edition::First).then(|| ideas::first_granularity(scoring.embedders[0].model()));
        let granularity = scoring.granularity.or(of_first);
        let sorter = Sorter { edition: scoring.edition, granularity, shared: None };
        let pools = episodes.iter().positions(|episode| !episode.rounds.is_empty()).into_group_map_by(|&index| {
            let EpisodeId { model, k, question_id, replicate, .. } = &episodes[index].id;
            (model, k, question_id, replicate)
        });
        let texts = |pool: &[usize]| pool.iter().flat_map(|&index| episodes[index].answers()).collect_vec();
        let (pools, too_large): (Vec<_>, Vec<_>) =
            pools.into_values().partition(|pool| texts(pool).iter().unique().count() <= MAX_IDEA_TEXTS);
        let sort = |pool: &Vec<usize>| {
            let question = questions.get(episodes[pool[0]].id.question_id.as_str()).copied().unwrap_or_default();
            let texts = texts(pool);
            sorter.sort(&texts, &embedder.vectors(&texts)?, Some(&EmbeddedQuestion::new(question, embedder)?))
        };
        let mut ideas = vec![Vec::new(); episodes.len()];
        for (pool, sorted) in pools.iter().zip(pools.par_iter().map(sort).collect::<Result<Vec<_>>>()?) {
            let mut sorted = sorted.into_iter();
            for &index in pool {
                ideas[index].extend(sorted.by_ref().take(episodes[index].answers().count()));
            }
        }
        let mut warnings = Vec::new();
        if !too_large.is_empty() {
            let trials = count(too_large.len(), "trial");
            warnings
                .push(format!("Ideas are left out for {trials}, whose conditions have over {MAX_IDEA_TEXTS} answers."));
        }
        Ok(Self { ideas, warnings, granularity })
    }

    /// Writes the tables, and returns their section of the report. They rest on the same trials and rounds as the
    /// figures do, so that every condition has as many answers.
    pub fn section(&self, episodes: &[Episode], analysis: &AnalysisInputs) -> Result<Section> {
        let embedder = &analysis.embedders[0];
        let common = CommonTrials::all(episodes);
        let mut sets = Vec::new();
        let mut start = 0;
        for (episode @ Episode { id, .. }, ideas) in episodes.iter().zip(&self.ideas) {
            let trials = &common[&(id.model.as_str(), id.k)];
            if trials.shows(id, 1) {
                let size = trials.rounds * id.k;
                let labels = [&id.model, &id.condition, &id.k.to_string(), &id.question_id, &id.replicate.to_string()];
                sets.push(Answers {
                    labels: labels.map(String::clone).to_vec(),
                    places: (start..start + size).collect(),
                    texts: episode.answers().take(size).collect(),
                    ideas: ideas.get(..size).unwrap_or_default(),
                    speakers: speakers(episode, size),
                });
                start += size;
            }
        }
        let texts = sets.iter().map(|set| set.texts.clone()).collect_vec();
        let breakdown = Breakdown {
            sets,
            vectors: &|set, answers| embedder.vectors(&answers.iter().map(|&answer| texts[set][answer]).collect_vec()),
            embedder: &embedder.label,
            labelling: &Labelling(LABELS.map(|(name, role)| (name.to_owned(), role)).to_vec()),
            pool: &[Role::Facet, Role::Unit, Role::Replicate],
            is_ordered: true,
            noun: "question",
        };
        let written = breakdown.write(analysis.draft)?;
        let limit = self
            .granularity
            .map_or("a limit that follows from their length and their spread".to_owned(), |it| it.to_string());
        let method = format!(
            "All conditions' answers to a question are sorted into ideas together. Two groups of answers are one idea if \
             their mean cosine distance is at most {limit}, once the question is taken out of their vectors. Read some \
             under Answers. Where a curve flattens, more answers add little."
        );
        Ok(Section {
            paragraphs: vec![method],
            curves: written.figures,
            tables: written.tables,
            ..Section::titled("Ideas")
        })
    }
}

/// Who gave each of the first `size` answers.
fn speakers(episode: &Episode, size: usize) -> Vec<Speakers<'static>> {
    let named = |name: fn(&Agent) -> &String| episode.agents.iter().cycle().take(size).map(name).cloned().collect();
    let numbers = (1..=episode.id.k).cycle().take(size).map(|agent| agent.to_string()).collect();
    let kinds = [
        Speakers { by: "agent", names: numbers, is_often_unique: false },
        Speakers { by: "model", names: named(|agent| &agent.model), is_often_unique: false },
        Speakers { by: "perspective", names: named(|agent| &agent.perspective), is_often_unique: true },
    ];
    kinds.into_iter().filter(|kind| kind.names.len() == size).collect()
}
