//! The Vendi Score of texts, or vectors, that were made anywhere.

mod compare;
mod sets;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use divlab_embed::{DEFAULT_MODEL, Device, Precision};
use divlab_llm::Run;
use divlab_llm::journal::{Inputs, Journal};
use ndarray::{Array2, Axis};
use rayon::prelude::*;
use sets::{Group, Items};

use crate::analysis::Csv;
use crate::analysis::measures::{Set, Words, spectrum, words};
use crate::config::{EmbedderConfig, EmbedderTable, Measure};
use crate::embedding::{Embedder, Opener, Stores};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::input::Reading;
use crate::run::{RunFolder, StopSwitch};

#[derive(clap::Args)]
pub struct Arguments {
    /// CSV, TSV, JSON, JSON Lines, Parquet, xlsx, plain lines, or vectors as .npy; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The column of texts, or of lists of texts [default: text, or a usual name such as answer]
    #[arg(long, value_name = "COL")]
    text: Option<String>,
    /// Score each value of this column apart; repeat it for combinations [default: one set, or one for each list]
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

#[derive(clap::Args)]
#[command(next_help_heading = "Embedding")]
struct Embedding {
    /// A hub id or a folder; with --base-url, the server's name for its model
    #[arg(long, value_name = "ID", default_value = DEFAULT_MODEL)]
    embedder: String,
    /// Ready vectors, one for each text or row of FILE, in its order
    #[arg(long, value_name = "X.npy", conflicts_with_all = ["embedder", "base_url", "prefix"])]
    vectors: Option<PathBuf>,
    /// Put before each text [default: "query: " for e5 models, else nothing]
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// auto, cpu, cuda or metal
    #[arg(long, default_value = "auto")]
    device: Device,
    /// f32; int8, which is faster but not exact (CPU); f16 or bf16 (GPU)
    #[arg(long, default_value = "f32")]
    precision: Precision,
    /// A server with an OpenAI-compatible /embeddings
    #[arg(long, value_name = "URL", requires = "embedder")]
    base_url: Option<String>,
    /// The variable that holds the server's key
    #[arg(long, value_name = "NAME", requires = "base_url")]
    api_key_env: Option<String>,
    /// Where a server's vectors are kept, so that each is paid for once
    #[arg(long, value_name = "DIR", default_value = "results/paid-embeddings")]
    keep: PathBuf,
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
    let items = Items::read(arguments, events)?;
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

    let cache = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
    let texts: Vec<&str> = items.texts.iter().map(String::as_str).collect();
    let embedder = match items.vectors {
        Some(_) => None,
        None => Some(embed(&arguments.embedding, &texts, cache.path(), stop, events).await?),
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

async fn embed(
    flags: &Embedding,
    texts: &[&str],
    cache: &Path,
    stop: &StopSwitch,
    events: &Events,
) -> Result<Embedder> {
    let config = EmbedderConfig::of_flags(EmbedderTable {
        model: flags.embedder.clone(),
        prefix: flags.prefix.clone(),
        base_url: flags.base_url.clone(),
        api_key_env: flags.api_key_env.clone(),
        ..EmbedderTable::default()
    })?;
    // A server's vectors are kept as a run keeps them, so that each is paid for once.
    let folder = RunFolder::new(&flags.keep);
    let (mut _lock, mut run) = (None, None);
    if config.server().is_some() {
        _lock = Some(folder.lock(None, events)?);
        run = Some(Arc::new(Run::new(Journal::open(&folder.journal(), |_| {})?, Inputs::default(), 0)));
    }
    let stores = Stores { computed: cache.to_owned(), ..folder.vector_stores() };
    let Embedding { device, precision, .. } = *flags;
    let embedder =
        Opener { device, precision, stores, run: run.as_ref(), config_folder: Path::new(""), events }.open(&config)?;
    let stoppable = run.as_ref().map(|run| stop.attach(run));
    if let Some(error) = embedder.buy(texts).await {
        return Err(Error::Failure(format!("{error}. The same command resumes")));
    }
    drop(stoppable);
    embedder.embed(texts)?;
    for warning in embedder.warnings(texts, "text") {
        events.warn(warning);
    }
    Ok(embedder)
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
