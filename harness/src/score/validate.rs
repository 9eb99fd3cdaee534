//! `divlab validate`: how well each measure ranks sets as people did.

use std::path::PathBuf;

use itertools::{Itertools, chain};
use statrs::statistics::Statistics;

use super::content::Content;
use super::embedding::Embedding;
use super::noted::Noted;
use super::request::{Input, NamedColumns};
use super::scores::SetScores;
use super::sets::Items;
use super::sorting::Sorting;
use super::vectors::ItemVectors;
use crate::analysis::Frame;
use crate::analysis::dataset::VectorSource;
use crate::analysis::measures::{Measure, Reads};
use crate::analysis::sets::Role;
use crate::analysis::stats::spearman;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::input::Reading;
use crate::stop::StopSwitch;
use crate::text::count;

/// With fewer sets, a correlation says little.
const FEW_SETS: usize = 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// Any table that `divlab score` takes
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The column of people's ratings, where higher is more varied; a set's rows are averaged
    #[arg(long, value_name = "COL")]
    rating: String,
    /// The column of texts, or a path to them [default: as for `divlab score`]
    #[arg(long, value_name = "COL")]
    text: Option<String>,
    /// The column that tells the sets apart; may be repeated [default: a set for each list or question]
    #[arg(long, value_name = "COL")]
    group: Vec<String>,
    /// The column of the question that a set answers, for vendi_adjusted
    #[arg(long, value_name = "COL")]
    question: Option<String>,
    /// Correlate each value of this column apart, such as each task; may be repeated, and needs --group
    #[arg(long, value_name = "COL", requires = "group")]
    by: Vec<String>,
    /// A hub id or a folder; may be repeated [default: as for `divlab score`]
    #[arg(long, value_name = "ID", help_heading = "Embedding")]
    embedder: Vec<String>,
    #[command(flatten)]
    embedding: Embedding,
    #[command(flatten)]
    reading: Reading,
}

/// The sets that are correlated together.
struct Part {
    name: String,
    /// Each set's place, and its mean rating.
    ratings: Vec<(usize, f64)>,
}

struct Correlations {
    /// Empty for a measure that looks only at the words.
    embedder: String,
    measure: String,
    by_part: Vec<Option<f64>>,
}

/// Returns CSV: a row for each embedder and measure.
pub async fn run(arguments: Arguments, stop: &StopSwitch, events: &Events) -> Result<String> {
    let Arguments { files, rating, text, group, question, by, embedder: models, embedding, reading } = arguments;
    let asks_question = question.is_some();
    let columns = NamedColumns {
        text,
        groups: [&by[..], &group].concat(),
        question,
        rating: Some(rating),
        ..NamedColumns::default()
    };
    // People have rated these very sets, whatever they hold.
    let input = Input {
        files,
        rows: None,
        reading,
        columns,
        vectors: None,
        pools_questions: true,
        are_runs: false,
        keeps_context: false,
    };
    let mut noted = Noted::new(events);
    let mut content = Content::read(&input, &mut noted)?;
    let items = Items::of(&mut content, &input, &mut noted)?;
    let parts = parts(&items, by.iter().unique().count(), events)?;

    let mut rows = Vec::new();
    let models = if models.is_empty() { vec![None] } else { models.into_iter().unique().map(Some).collect() };
    for (index, model) in models.iter().enumerate() {
        let mut measures = chain([Measure::Vendi], asks_question.then_some(Measure::Adjusted)).collect_vec();
        measures.extend([Measure::Ideas, Measure::MeanDistance]);
        let lexical = [Measure::Distinct(1), Measure::Distinct(2), Measure::SelfBleu, Measure::CompressionRatio];
        measures.extend(lexical.into_iter().chain([Measure::Words]).filter(|_| index == 0));
        let sorting = Sorting::check(&items, &[&Role::ALL], None, &mut noted)?;
        let embedder =
            embedding.embed(model.as_deref(), (&items.to_embed(), sorting.extra_texts()), stop, events).await?;
        embedder.warnings(&items.texts, &[], "text").iter().for_each(|warning| events.warn(warning));
        let scores =
            SetScores::of(ItemVectors::new(&items, VectorSource::Embedder(&embedder)), &measures, Some(&sorting))?;
        rows.extend(measures.iter().map(|&measure| correlations(&scores, measure, &parts)));
    }
    rows.sort_by_key(|row| row.embedder.is_empty());

    let mean = |row: &Correlations| Some(row.by_part.iter().copied().collect::<Option<Vec<_>>>()?.mean());
    Frame::of(&rows)
        .text("embedder", |row| &row.embedder)
        .text("measure", |row| &row.measure)
        .float("spearman", mean)
        .each(parts.iter().enumerate().filter(|_| !by.is_empty()), |csv, (index, part)| {
            csv.float(&format!("spearman {}", part.name), |row| row.by_part[index])
        })
        .into_text()
}

/// The first `columns` of the labels tell the parts apart.
fn parts(items: &Items, columns: usize, events: &Events) -> Result<Vec<Part>> {
    let rated = items.sets.iter().enumerate().map(|(set, group)| {
        let name = group.labels.iter().take(columns).join("/");
        (name, (set, group.members.iter().map(|&member| items.ratings[member]).mean()))
    });
    let parts = rated.into_group_map().into_iter().map(|(name, ratings)| Part { name, ratings });
    let parts = parts.sorted_by_key(|part| part.ratings[0].0).collect_vec();
    for Part { name, ratings } in &parts {
        let sets = count(ratings.len(), "set") + &if name.is_empty() { String::new() } else { format!(" of `{name}`") };
        if ratings.iter().map(|(_, rating)| rating).all_equal() {
            return Err(Error::Input(format!("the ratings do not vary over the {sets}; check --rating and --group")));
        } else if ratings.len() < FEW_SETS {
            events.warn(format!("a correlation over only {sets} is rough; {FEW_SETS} or more are better"));
        }
    }
    if let Some((smallest, largest)) = items.unequal_sizes() {
        events
            .warn(format!("the sets have from {smallest} to {largest} texts, so most measures also rank their sizes"));
    }
    Ok(parts)
}

fn correlations(scores: &SetScores, measure: Measure, parts: &[Part]) -> Correlations {
    let rated = |&(set, rating): &(usize, f64)| Some((scores.values[set].get(measure)?, rating));
    Correlations {
        embedder: if measure.definition().reads == Reads::Words { "" } else { scores.embedder }.to_owned(),
        measure: measure.to_string(),
        by_part: parts.iter().map(|part| spearman(&part.ratings.iter().filter_map(rated).collect_vec())).collect(),
    }
}
