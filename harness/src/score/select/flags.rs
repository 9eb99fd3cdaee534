//! The flags of `divlab select`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::embedding::Loaded;
use crate::error::Result;
use crate::input::Reading;
use crate::score::embedding::Embedding;
use crate::score::library;

/// A library caller's rows as JSON Lines, after their name.
pub type NamedRows = (String, Vec<u8>);

#[derive(clap::Args)]
pub struct Flags {
    /// CSV, TSV, JSON, JSON Lines, Parquet, xlsx or plain lines; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    pub(super) file: PathBuf,
    /// Keep this many varied rows, of each group if there are groups
    #[arg(long, value_name = "N", required_unless_present_any = ["distinct", "avoid"])]
    pub(super) n: Option<NonZeroUsize>,
    /// Keep one row of each group of near-duplicates
    #[arg(long)]
    pub(super) distinct: bool,
    /// The file to write, in the format of FILE
    #[arg(long, value_name = "FILE")]
    pub(super) out: Option<PathBuf>,
    /// The column of texts, or a path to them [default: as for `divlab score`]
    #[arg(long, value_name = "COL")]
    pub(super) text: Option<String>,
    /// Select within each value of this column; repeat it for combinations
    #[arg(long, value_name = "COL")]
    pub(super) group: Vec<String>,
    /// Prefer the rows with a higher number in this column, such as a quality score
    #[arg(long, value_name = "COL")]
    pub(super) prefer: Option<String>,
    /// Drop the near-duplicates of this file's rows, and with --n pick rows unlike them
    #[arg(long, value_name = "FILE")]
    pub(super) avoid: Option<PathBuf>,
    /// Call two texts near-duplicates by this cosine alone [default: about 0.9, with the same numbers and key words]
    #[arg(long, value_name = "COS", value_parser = cosine)]
    pub(super) threshold: Option<f64>,
    /// Let short texts be near-duplicates although they answer different prompts
    #[arg(long)]
    pub(super) pool: bool,
    /// Let --n pick rows that are unlike all the rest, as junk is
    #[arg(long, requires = "n")]
    pub(super) keep_outliers: bool,
    /// Also write a CSV file that says why each row was dropped
    #[arg(long, value_name = "FILE.csv")]
    pub(super) dropped: Option<PathBuf>,

    /// A hub id or a folder [default: as for `divlab score`]
    #[arg(long, value_name = "ID", help_heading = "Embedding")]
    pub(super) embedder: Option<String>,
    #[command(flatten)]
    pub(super) embedding: Embedding,
    #[command(flatten)]
    pub(super) reading: Reading,

    /// These stand for FILE, and for the file to avoid.
    #[arg(skip)]
    pub(super) rows: [Option<NamedRows>; 2],
    /// A library caller gets the results as values, and files only if it asks for them.
    #[arg(skip)]
    pub(super) is_library: bool,
}

impl Flags {
    /// `rows` are those to select from and those to avoid. `embedder` takes the place of the one that `words` name.
    pub fn of_library(
        mut words: Vec<OsString>,
        rows: [Option<NamedRows>; 2],
        embedder: Option<(String, Loaded)>,
    ) -> Result<Self> {
        if let Some((name, _)) = &rows[1] {
            words.insert(0, format!("--avoid={name}").into());
        }
        let mut flags = Self { rows, is_library: true, ..library::parse(&words)? };
        flags.embedding.serve_library(&mut flags.embedder, embedder);
        Ok(flags)
    }
}

fn cosine(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|cosine| (0.5..=1.0).contains(cosine)).ok_or_else(|| "it must be from 0.5 to 1".to_owned())
}
