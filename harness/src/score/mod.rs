//! The Vendi Score of texts, or vectors, that were made anywhere.

mod compare;
mod embedding;
mod sets;

use std::path::PathBuf;

use embedding::Embedding;
use ndarray::{Array2, Axis};
use rayon::prelude::*;
use sets::{Content, Group, Items};

use crate::analysis::Csv;
use crate::analysis::measures::{Set, Words, spectrum, words};
use crate::config::Measure;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::input::Reading;
use crate::run::StopSwitch;

#[derive(clap::Args)]
pub struct Arguments {
    /// CSV, TSV, JSON, JSON Lines, Parquet, xlsx, plain lines, an eval tool's log, or vectors as .npy; - is standard
    /// input. The column `file` tells several apart
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
    /// The column of texts or of lists of texts, or a path such as choices[].text [default: text, a usual name such
    /// as answer, or where a known log has them]
    #[arg(long, value_name = "COL")]
    text: Option<String>,
    /// Score each value of this column apart; repeat it for combinations [default: one set, one for each
    /// list, or a known log's sets]
    #[arg(long, value_name = "COL")]
    group: Vec<String>,

    /// Compare the values of this column, such as systems, with paired tests and a figure
    #[arg(long, value_name = "COL", requires = "pair", help_heading = "Comparing")]
    compare: Option<String>,
    /// What the comparison is paired by, such as the question; further groups are averaged within it
    #[arg(long, value_name = "COL", requires = "compare", help_heading = "Comparing")]
    pair: Option<String>,
    /// Also score subsets of N, and compare those: for sets of unequal size [default N: the smallest size]
    #[arg(long, value_name = "N", num_args = 0..=1, help_heading = "Comparing")]
    rarefy: Option<Option<usize>>,
    /// The folder for the comparison's files [default: results/<file>-by-<column>]
    #[arg(long, value_name = "DIR", requires = "compare", help_heading = "Comparing")]
    out: Option<PathBuf>,

    /// Add the Vendi Score of these orders, such as 0.5,2,inf
    #[arg(long, value_name = "Q", value_delimiter = ',', help_heading = "Measures")]
    order: Vec<f64>,
    /// Add mean_distance, distinct_1 to distinct_8, self_bleu or compression_ratio
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "Measures")]
    measure: Vec<Measure>,

    #[command(flatten)]
    embedding: Embedding,
    #[command(flatten)]
    reading: Reading,
}

impl Arguments {
    /// The columns that the user has named to set groups apart.
    fn labels(&self) -> impl Iterator<Item = &str> {
        self.compare.iter().chain(&self.pair).chain(&self.group).map(String::as_str)
    }
}

/// A set's row of the output.
struct Scored<'a> {
    labels: &'a [String],
    n: usize,
    vendi: f64,
    /// One for each measure.
    values: Vec<Option<f64>>,
}

struct Scores<'a> {
    /// What the labels are of.
    columns: &'a [String],
    measures: Vec<Measure>,
    embedder: &'a str,
    rows: Vec<Scored<'a>>,
}

/// Returns CSV: a row for each set of texts or, in a comparison, for each pair of levels.
pub async fn run(arguments: &Arguments, stop: &StopSwitch, events: &Events) -> Result<String> {
    if arguments.measure.contains(&Measure::Novelty) {
        return Err(Error::Input(
            "`novelty` needs rounds; supply the answers to an experiment, as a [[condition]]".to_owned(),
        ));
    }
    let mut content = Content::read(arguments, events)?;
    let items = Items::of(&mut content, arguments, events)?;
    let rarefy = items.rarefied_size(arguments.rarefy)?;
    let mut measures = Measure::chosen(&arguments.order, &arguments.measure, rarefy).map_err(Error::Input)?;
    if let Some(measure) = measures.iter().find(|measure| measure.is_lexical() && items.texts.is_empty()) {
        return Err(Error::Input(format!(
            "`{measure}` needs the texts; give their file and --text, with the vectors as --vectors"
        )));
    }
    measures.extend((!items.texts.is_empty()).then_some(Measure::Words));
    let comparison = arguments
        .compare
        .as_ref()
        .map(|_| compare::Layout::check(arguments, &items, rarefy.is_some(), events))
        .transpose()?;
    if let Some((smallest, largest)) = items.unequal_sizes() {
        let advice =
            if rarefy.is_some() { "compare vendi_rarefied, not vendi" } else { "to compare them, add --rarefy" };
        events.warn(format!(
            "the sets have from {smallest} to {largest} texts, and a score grows with their number; {advice}"
        ));
    }

    let scratch = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
    let texts = &items.texts;
    let embedder = match items.vectors {
        Some(_) => None,
        None => Some(arguments.embedding.embed(texts, scratch.path(), stop, events).await?),
    };
    let score = |index: usize| {
        let Group { labels, members } = &items.groups[index];
        let texts: Vec<&str> = members.iter().filter_map(|&index| texts.get(index).copied()).collect();
        let vectors = match (&embedder, &items.vectors) {
            (Some(embedder), _) => embedder.vectors(&texts)?,
            (None, ready) => {
                unit_length(ready.as_ref().map(|ready| ready.select(Axis(0), members)).unwrap_or_default())
            }
        };
        let spectrum = spectrum(&vectors)?;
        let words: Vec<Words> = texts.iter().map(|text| words(text)).collect();
        let set = Set { texts: &texts, words: &words, vectors: vectors.view(), spectrum };
        let values = measures.iter().map(|&measure| set.measure(measure)).collect::<Result<_>>()?;
        Ok(Scored { labels, n: members.len(), vendi: set.spectrum.score(), values })
    };
    let rows = (0..items.groups.len()).into_par_iter().map(score).collect::<Result<_>>()?;
    let scores = Scores {
        columns: &items.columns,
        measures,
        embedder: embedder.as_ref().map_or("", |embedder| &embedder.label),
        rows,
    };
    match comparison {
        Some(layout) => layout.compare(&scores, events),
        None => scores.as_csv().into_text(),
    }
}

fn unit_length(mut vectors: Array2<f32>) -> Array2<f32> {
    for mut row in vectors.outer_iter_mut() {
        let length = row.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        row.mapv_inplace(|value| (f64::from(value) / length) as f32);
    }
    vectors
}

impl<'a> Scores<'a> {
    fn as_csv(&'a self) -> Csv<'a, Scored<'a>> {
        let own: Vec<String> = ["n", "vendi", "embedder"]
            .map(str::to_owned)
            .into_iter()
            .chain(self.measures.iter().map(Measure::to_string))
            .collect();
        Csv::of(&self.rows)
            .each(self.columns.iter().enumerate(), |csv, (index, name)| {
                csv.text(&if own.contains(name) { format!("group_{name}") } else { name.clone() }, |row| {
                    &row.labels[index]
                })
            })
            .integer("n", |row| row.n as u64)
            .float("vendi", |row| Some(row.vendi))
            .each(self.measures.iter().enumerate(), |csv, (index, measure)| {
                csv.float(&measure.to_string(), |row| row.values[index])
            })
            .text("embedder", |_| self.embedder)
    }
}
