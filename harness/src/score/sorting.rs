//! Which sets have their texts sorted into ideas together.

use itertools::Itertools;
use rayon::prelude::*;

use super::noted::Noted;
use super::sets::Items;
use super::vectors::ItemVectors;
use crate::analysis::measures::ideas::{Idea, MAX_IDEA_TEXTS, Sorter};
use crate::analysis::measures::probes::{PROBES, shared_part};
use crate::analysis::sets::Role;
use crate::config::Edition;
use crate::error::{Error, Result};
use crate::text::count;

/// A smaller sample would say too little of its set.
const SMALLEST_SAMPLE: usize = 1000;

pub struct Sorting {
    /// Sets are sorted together if their labels of these roles agree.
    pub roles: &'static [Role],
    pools: Vec<Vec<usize>>,
    /// If some sets are too large to be sorted whole, the size of the sample that stands for any larger set.
    pub sample_size: Option<usize>,
    granularity: Option<f64>,
    /// A question's vector holds what all vectors share, so without one that must be found otherwise.
    needs_probes: bool,
}

impl Sorting {
    /// Takes the first of the `choices` of roles whose pools can be sorted whole, or else the last.
    pub fn check(
        items: &Items,
        choices: &[&'static [Role]],
        granularity: Option<f64>,
        noted: &mut Noted,
    ) -> Result<Self> {
        let tried = choices.iter().map(|&roles| {
            let pools = pools(items, roles)?;
            Ok::<_, Error>((roles, sample_size(items, &pools)?, pools))
        });
        let chosen = tried.find_or_last(|tried| matches!(tried, Ok((_, None, _))));
        let (roles, sample_size, pools) = chosen.unwrap_or(Ok((&[], None, Vec::new())))?;
        if items.vectors.is_some() && granularity.is_none() {
            noted.warn("ready vectors are sorted into ideas as if unrelated texts had a cosine near 0; if yours have a higher one, lower --granularity");
        }
        let needs_probes = granularity.is_none() && items.sets.iter().all(|set| set.question.is_none());
        Ok(Self { roles, pools, sample_size, granularity, needs_probes })
    }

    /// What must be embedded beside the items.
    pub fn extra_texts(&self) -> &'static [&'static str] {
        if self.needs_probes { &PROBES } else { &[] }
    }

    /// For each set, the ideas of its texts or of their sample.
    pub fn sort(&self, vectors: ItemVectors) -> Result<Vec<Vec<Option<Idea>>>> {
        let sets = &vectors.items.sets;
        let probes = vectors
            .dataset
            .embedder()
            .filter(|_| self.needs_probes)
            .map(|embedder| embedder.vectors(&PROBES))
            .transpose()?;
        let sorter = Sorter {
            edition: Edition::default(),
            granularity: self.granularity,
            shared: probes.and_then(|it| shared_part(&it)),
        };
        let sort = |pool: &Vec<usize>| {
            let by_set = pool.iter().map(|&set| sets[set].sample(self.sample_size)).collect_vec();
            let members = by_set.concat();
            let question = vectors.question(&sets[pool[0]])?;
            let ideas = sorter.sort(
                &vectors.dataset.texts(&members),
                &vectors.dataset.vectors(&members)?,
                question.as_ref(),
            )?;
            let mut ideas = ideas.into_iter();
            Ok(pool
                .iter()
                .zip(by_set)
                .map(|(&set, own)| (set, ideas.by_ref().take(own.len()).collect_vec()))
                .collect_vec())
        };
        let sorted = self.pools.par_iter().map(sort).collect::<Result<Vec<_>>>()?.into_iter().flatten();
        Ok(sorted.sorted_by_key(|&(set, _)| set).map(|(_, ideas)| ideas).collect())
    }
}

/// The places of each pool's sets.
fn pools(items: &Items, roles: &[Role]) -> Result<Vec<Vec<usize>>> {
    let key = |set: &usize| items.labelling.pick(&items.sets[*set].labels, roles);
    let pools = (0..items.sets.len()).into_group_map_by(key).into_values().sorted().collect_vec();
    for pool in &pools {
        let sets = || pool.iter().map(|&set| &items.sets[set]);
        let name = match &key(&pool[0])[..] {
            [] => "the set".to_owned(),
            labels => format!("`{}`", labels.join(", ")),
        };
        if !sets().map(|set| set.question).all_equal() {
            return Err(Error::Input(format!("{name} has several questions, so its ideas cannot be compared")));
        }
    }
    Ok(pools)
}

/// `None` if every pool can be sorted whole. All sets get one size, so that their counts can be compared.
fn sample_size(items: &Items, pools: &[Vec<usize>]) -> Result<Option<usize>> {
    let is_too_large = |pool: &&Vec<usize>| {
        let members = pool.iter().flat_map(|&set| &items.sets[set].members);
        members.map(|&member| items.texts.get(member).ok_or(member)).unique().nth(MAX_IDEA_TEXTS).is_some()
    };
    match pools.iter().filter(is_too_large).map(|pool| MAX_IDEA_TEXTS / pool.len()).min() {
        Some(..SMALLEST_SAMPLE) => Err(Error::Input(format!(
            "the sets of one pair have over {} in all, which is too many to sort into ideas; choose some with --where",
            count(MAX_IDEA_TEXTS, "distinct text")
        ))),
        size => Ok(size),
    }
}
