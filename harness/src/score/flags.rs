//! The flags of `divlab score`, which are checked once and become a [`ScoreRequest`].

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::embedding::Embedding;
use super::request::{Input, NamedColumns, Rarefy, ScoreRequest};
use super::{library, runs};
use crate::analysis::comparison::Lead;
use crate::analysis::gate::Gate;
use crate::analysis::measures::Measure;
use crate::config::GRANULARITIES;
use crate::embedding::Loaded;
use crate::error::{Error, Result};
use crate::input::{Reading, short_name};

#[derive(clap::Args)]
pub struct Flags {
    /// CSV, TSV, JSON, JSON Lines, Parquet, xlsx, plain lines, an eval tool's log, or vectors as .npy; - is standard
    /// input. The column `file` tells several apart. Run folders give their answers, with the columns `run` and `question`
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
    /// The column of texts or of lists of texts, or a path such as choices[].text or reply_* [default: text, a usual name such
    /// as answer, or where a known log has them]
    #[arg(long, value_name = "COL")]
    text: Option<String>,
    /// Score each value of this column apart; repeat it for combinations [default: one set, one for each
    /// list, or a known log's sets]
    #[arg(long, value_name = "COL")]
    group: Vec<String>,
    /// Score texts as one set, although a column, a list or a chat tells their questions apart
    #[arg(long)]
    pool: bool,
    /// The column of the question that a set answers. It adds vendi_adjusted, and makes ideas more exact
    #[arg(long, value_name = "COL", conflicts_with = "vectors")]
    question: Option<String>,
    /// The column that says who gave each text, such as an agent or a model. It adds contributions.csv
    #[arg(long, value_name = "COL")]
    speaker: Option<String>,
    /// The folder for tables, figures and a report [default with --compare or --speaker: results/<file>-by-<column>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Compare the values of this column, such as systems, with tests, tables, a figure and a report
    #[arg(long, value_name = "COL", help_heading = "Comparing")]
    compare: Option<String>,
    /// What the comparison is paired by, such as the question; further groups are averaged within it
    /// [default: no pairs, and Welch's test over the sets]
    #[arg(long, value_name = "COL", requires = "compare", help_heading = "Comparing")]
    pair: Option<String>,
    /// Add the level `mixed`, whose sets take their texts from all the other levels in turn
    #[arg(long, requires = "pair", help_heading = "Comparing")]
    mix: bool,
    /// Also score subsets of N, and compare those: for sets of unequal size [default N: what nearly all sets have]
    #[arg(long, value_name = "N", num_args = 0..=1, help_heading = "Comparing")]
    rarefy: Option<Option<usize>>,
    #[command(flatten)]
    lead: Lead,

    /// Add the Vendi Score of these orders, such as 0.5,2,inf
    #[arg(long, value_name = "Q", value_delimiter = ',', help_heading = "Measures")]
    order: Vec<f64>,
    /// Add ideas, mean_distance, distinct_1 to distinct_8, self_bleu or compression_ratio
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "Measures")]
    measure: Vec<Measure>,
    /// The greatest mean cosine distance within an idea; lower gives more ideas [default: it follows from the texts]
    #[arg(long, value_name = "D", value_parser = granularity, help_heading = "Measures")]
    granularity: Option<f64>,

    /// A hub id or a folder [default: all-mpnet-base-v2, or a multilingual one for texts that it cannot read]
    #[arg(long, value_name = "ID", help_heading = "Embedding")]
    embedder: Option<String>,
    /// Ready vectors, one for each text or row of FILE, in its order
    #[arg(long, value_name = "X.npy", help_heading = "Embedding")]
    #[arg(conflicts_with_all = ["embedder", "revision", "base_url", "prefix", "long_texts"])]
    vectors: Option<PathBuf>,
    #[command(flatten)]
    embedding: Embedding,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    gate: Gate,

    /// A library caller's rows, which stand for the one file.
    #[arg(skip)]
    rows: Option<Vec<u8>>,
    /// A library caller gets the results as values, and files only if it asks for them.
    #[arg(skip)]
    is_library: bool,
}

impl Flags {
    /// `rows` are JSON Lines, and `embedder` takes the place of the one that `words` name. Each has a name.
    pub fn of_library(
        words: Vec<OsString>,
        rows: Option<(String, Vec<u8>)>,
        embedder: Option<(String, Loaded)>,
    ) -> Result<Self> {
        let mut flags: Self = library::parse(&words).inspect_err(|_| Gate::withdraw(&words))?;
        flags.is_library = true;
        flags.embedding.serve_library(&mut flags.embedder, embedder);
        if let Some((name, rows)) = rows {
            flags.take_rows(name, rows);
        }
        Ok(flags)
    }

    fn take_rows(&mut self, name: String, rows: Vec<u8>) {
        (self.files, self.rows) = (vec![name.into()], Some(rows));
        library::read_in_memory(&mut self.reading);
    }

    /// A run's layout is known, so it needs no flag.
    fn take_runs(&mut self) -> Result<()> {
        let (name, rows) = runs::read(&self.files)?;
        self.take_rows(name, rows);
        let is_about_questions = self.compare.iter().any(|column| column.starts_with(runs::QUESTION));
        if !self.pool && self.vectors.is_none() {
            self.question.get_or_insert(runs::QUESTION.to_owned());
        }
        // Each question has one category.
        if self.compare.as_ref().is_some_and(|it| it != "category")
            && !is_about_questions
            && !self.pool
            && self.group.is_empty()
        {
            self.pair.get_or_insert(runs::QUESTION.to_owned());
        }
        Ok(())
    }

    /// Refuses what cannot be meant, whatever the files hold.
    pub fn check(mut self) -> Result<(ScoreRequest, Gate)> {
        self.gate.open()?;
        let are_runs = self.rows.is_none() && self.files.iter().any(|file| file.is_dir());
        if are_runs {
            self.take_runs()?;
        }
        let measures = Measure::chosen(&self.order, &self.measure, None).map_err(Error::Input)?;
        let is_wanted = |measure| measures.contains(&measure) || self.lead.headline == Some(measure);
        let refuse = |problem: &str| Err(Error::Input(problem.to_owned()));
        if is_wanted(Measure::Novelty) {
            return refuse("`novelty` needs rounds; supply the answers to an experiment, as a [[condition]]");
        } else if self.lead.baseline.is_some() && self.compare.is_none() {
            return refuse("--baseline names one level of --compare; add that");
        } else if self.granularity.is_some() && !is_wanted(Measure::Ideas) {
            return refuse("--granularity is for ideas; add --measure ideas");
        } else if is_wanted(Measure::Adjusted) && self.question.is_none() {
            return refuse("`vendi_adjusted` needs the questions; name their column with --question");
        }
        let out = self.out.clone().or_else(|| self.usual_folder());
        let keeps_context = out.is_some() && self.compare.is_none() && !self.pool;
        let Self { files, rows, reading, vectors, pool, text, compare, pair, group, question, speaker, .. } = self;
        let columns = NamedColumns { text, compare, pair, groups: group, question, speaker, rating: None };
        let request = ScoreRequest {
            input: Input { files, rows, reading, columns, vectors, pools_questions: pool, are_runs, keeps_context },
            mixes: self.mix,
            rarefy: self.rarefy.map(|size| size.map_or(Rarefy::ToUsualSize, Rarefy::To)),
            measures,
            granularity: self.granularity,
            lead: self.lead,
            embedder: self.embedder,
            embedding: self.embedding,
            out,
            prints_summary: !self.is_library,
        };
        Ok((request, self.gate))
    }

    fn usual_folder(&self) -> Option<PathBuf> {
        let column = self.compare.as_ref().or(self.speaker.as_ref()).filter(|_| !self.is_library)?;
        let name = format!("{}-by-{column}", self.files.first().map(|file| short_name(file)).unwrap_or_default());
        Some(Path::new("results").join(name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-")))
    }
}

fn granularity(text: &str) -> Result<f64, String> {
    let (least, most) = GRANULARITIES.into_inner();
    text.parse().ok().filter(|it| GRANULARITIES.contains(it)).ok_or(format!("it must be from {least} to {most}"))
}
