//! `divlab sheet` and `divlab questionnaire`.

use std::path::PathBuf;

use super::terminal;
use crate::error::Result;
use crate::events::Events;
use crate::input::Reading;
use crate::registry;
use crate::run::RunFolder;
use crate::scenarios::Language;
use crate::scenarios::village::questionnaire;
use crate::study::sheet;

#[derive(clap::Subcommand)]
pub enum Sheet {
    /// Write a random sample of answers, with nothing that tells their model, condition or rating
    Export {
        /// The run folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The CSV file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// How many answers to draw
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
        answers: u32,
    },
    /// Compare filled sheets with the judge, and add the result to the report
    Agreement {
        /// The run folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// One for each person, as CSV or xlsx
        #[arg(required = true)]
        sheets: Vec<PathBuf>,
        #[command(flatten)]
        reading: Reading,
    },
}

#[derive(clap::Subcommand)]
pub enum Questionnaire {
    /// Write a blank sheet, which takes a row for each participant and day, and beside it the questions to ask
    Sheet {
        /// The CSV file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// A run folder of the village, whose participants get their rows
        #[arg(long, value_name = "DIR")]
        run: Option<PathBuf>,
        /// Of the questions [default: the run's, or en]
        #[arg(long)]
        language: Option<Language>,
    },
    /// Print scale means, Kruskal–Wallis tests and Dunn's tests as CSV
    Analyse {
        /// The filled sheets, as CSV or xlsx
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// Also write the means, two figures and a report with the comments into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        #[command(flatten)]
        reading: Reading,
    },
}

impl Sheet {
    pub fn run(self, events: &Events) -> Result<()> {
        match self {
            Self::Export { folder, out, answers } => {
                let folder = RunFolder::new(folder);
                sheet::export(&registry::stored(&folder, events)?, &folder, &out, answers as usize, events)
            }
            Self::Agreement { folder, sheets, reading } => {
                let table = sheet::compare_with_judge(&RunFolder::new(folder), &sheets, &reading, events)?;
                terminal::print(format!("{}\n\n{}", table.for_terminal(), table.note));
                Ok(())
            }
        }
    }
}

impl Questionnaire {
    pub fn run(self, events: &Events) -> Result<()> {
        match self {
            Self::Sheet { out, run, language } => {
                let of_run =
                    |folder: RunFolder| questionnaire::rows_for(registry::stored(&folder, events)?, folder, events);
                let (rows, runs_language) = run.map(RunFolder::new).map(of_run).transpose()?.unwrap_or_default();
                terminal::written(&questionnaire::write_sheet(&out, &rows, language.unwrap_or(runs_language))?);
                Ok(())
            }
            Self::Analyse { files, out, reading } => {
                let (tests, written) = questionnaire::analyse(&files, &reading, out.as_deref(), events)?;
                terminal::written(&written);
                terminal::print_whole(tests)
            }
        }
    }
}
