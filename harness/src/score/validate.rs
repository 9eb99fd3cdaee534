//! `divlab validate`: how well each measure ranks sets as people did.

use std::path::PathBuf;

use divlab_embed::DEFAULT_MODEL;
use itertools::Itertools;
use statrs::statistics::Statistics;

use super::embedding::Embedding;
use super::scores::{Scores, Sorting, Vectors};
use super::sets::{Content, Items, Request};
use crate::analysis::Csv;
use crate::analysis::compare::Compared;
use crate::analysis::stats::spearman;
use crate::config::Measure;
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
    /// A hub id or a folder; may be repeated
    #[arg(long, value_name = "ID", default_value = DEFAULT_MODEL, help_heading = "Embedding")]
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

struct Agreement {
    /// Empty for a measure that looks only at the words.
    embedder: String,
    measure: String,
    /// One for each part.
    correlations: Vec<Option<f64>>,
}

/// Returns CSV: a row for each embedder and measure.
pub async fn run(arguments: &Arguments, stop: &StopSwitch, events: &Events) -> Result<String> {
    let Arguments { files, rating, text, group, question, by, embedder: models, embedding, reading } = arguments;
    let request = Request {
        files,
        rows: None,
        reading,
        text: text.as_deref(),
        labels: &by.iter().chain(group).map(String::as_str).collect_vec(),
        is_comparison: false,
        is_paired: false,
        question: question.as_deref(),
        speaker: None,
        rating: Some(rating),
        vectors: None,
    };
    let mut content = Content::read(&request, events)?;
    let items = Items::of(&mut content, &request, events)?;
    let parts = parts(&items, by.iter().unique().count(), events)?;

    let scratch = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
    let each_alone = (0..items.columns.len()).collect_vec();
    let mut rows = Vec::new();
    for (index, model) in models.iter().unique().enumerate() {
        let mut measures = question.iter().map(|_| Measure::Adjusted).collect_vec();
        measures.extend([Measure::Ideas, Measure::MeanDistance]);
        let lexical = [Measure::Distinct(1), Measure::Distinct(2), Measure::SelfBleu, Measure::CompressionRatio];
        measures.extend(lexical.into_iter().chain([Measure::Words]).filter(|_| index == 0));
        let sorting = Sorting::check(&items, &each_alone, None, model, events)?;
        let embedder = embedding.embed(model, &items.to_embed(), scratch.path(), stop, events).await?;
        embedder.warnings(&items.texts, &[], "text").iter().for_each(|warning| events.warn(warning));
        let scores = Scores::of(Vectors { items: &items, embedder: Some(&embedder) }, measures, Some(sorting))?;
        let compared = [Compared::Vendi].into_iter().chain((0..scores.measures.len()).map(Compared::Measure));
        rows.extend(compared.map(|compared| agreement(&scores, compared, &parts)));
    }
    rows.sort_by_key(|row| row.embedder.is_empty());

    let mean = |row: &Agreement| Some(row.correlations.iter().copied().collect::<Option<Vec<_>>>()?.mean());
    Csv::of(&rows)
        .text("embedder", |row| &row.embedder)
        .text("measure", |row| &row.measure)
        .float("spearman", mean)
        .each(parts.iter().enumerate().filter(|_| !by.is_empty()), |csv, (index, part)| {
            csv.float(&format!("spearman {}", part.name), |row| row.correlations[index])
        })
        .into_text()
}

/// The first `columns` of the labels tell the parts apart.
fn parts(items: &Items, columns: usize, events: &Events) -> Result<Vec<Part>> {
    let rated = items.groups.iter().enumerate().map(|(set, group)| {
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

fn agreement(scores: &Scores, compared: Compared, parts: &[Part]) -> Agreement {
    let rated = |&(set, rating): &(usize, f64)| {
        let row = &scores.rows[set];
        Some((compared.value(row.vendi, &row.values)?, rating))
    };
    let measure = compared.among(&scores.measures);
    Agreement {
        embedder: if measure.is_some_and(Measure::is_lexical) { "" } else { scores.embedder }.to_owned(),
        measure: scores.name(compared),
        correlations: parts.iter().map(|part| spearman(&part.ratings.iter().filter_map(rated).collect_vec())).collect(),
    }
}
