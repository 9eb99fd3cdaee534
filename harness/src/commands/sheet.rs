//! `divlab sheet`: a blind sheet for people to rate, and their agreement with the judge.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::{figures, stored_config};
use crate::analysis::agreement::{self, Marks};
use crate::analysis::tables::Csv;
use crate::error::{Error, Result};
use crate::folder::{RunFolder, replace};
use crate::input::{Column, Reading, Row, Table};
use crate::rating::{Item, Rating, Ratings};
use crate::terminal::{self, count};

const MAX_MIB: u64 = 1024;
const COLUMNS: [&str; 4] = ["item", "on_topic", "sound", "quality"];
const YES: [&str; 7] = ["yes", "y", "true", "1", "1.0", "はい", "○"];
const NO: [&str; 7] = ["no", "n", "false", "0", "0.0", "いいえ", "×"];

#[derive(clap::Subcommand)]
pub enum Action {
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

pub fn run(action: &Action) -> Result<()> {
    match action {
        Action::Export { folder, out, answers } => export(&RunFolder::new(folder), out, *answers as usize),
        Action::Agreement { folder, sheets, reading } => agree(&RunFolder::new(folder), sheets, reading),
    }
}

fn export(folder: &RunFolder, out: &Path, size: usize) -> Result<()> {
    if out.exists() {
        return Err(Error::in_file(out, "this exists, and may hold someone's ratings; name a new file"));
    }
    let study = stored_config(folder)?.study;
    let questions: HashMap<&str, &str> =
        study.questions.iter().map(|question| (&*question.id, &*question.text)).collect();
    // Only what the judge has rated can be compared with it.
    let source = if folder.ratings().exists() { folder.ratings() } else { folder.answers() };
    let table = Table::read(&source, MAX_MIB, &Reading::default(), &[])?;
    let answer = |row: Row| Ok((row.text(table.column("question_id")?)?, row.text(table.column("text")?)?));
    let answers = table.rows().map(answer).collect::<Result<Vec<_>>>()?;
    let items = answers.iter().filter_map(|(question_id, answer)| {
        Some(Item { question_id, question: questions.get(&**question_id)?, answer })
    });
    // Ids are hashes, so their order is a fair shuffle.
    let items: Vec<_> =
        items.map(|item| (item.id(), item)).collect::<BTreeMap<_, _>>().into_iter().take(size).collect();
    if items.is_empty() {
        return Err(table.fault("there are no answers here; finish the experiment first"));
    }

    let sheet = Csv::of(&items)
        .text("item", |(id, _)| id)
        .text("question", |(_, item)| item.question)
        .text("answer", |(_, item)| item.answer);
    replace(out, |file| {
        // Without this mark, Excel misreads all but ASCII.
        file.write_all("\u{feff}".as_bytes())?;
        sheet.each(&COLUMNS[1..], |sheet, name| sheet.text(name, |_| "")).write_to(file)
    })?;
    terminal::note(format!(
        "Written: {} ({}). Each person fills in a copy:\n  \
         on_topic  yes if it responds to this very question and does not merely restate it, else no\n  \
         sound     yes if it is coherent and free of logical flaws, granting the question's premise, else no\n  \
         quality   from 1 (worthless) to 5 (excellent), with no credit for length",
        out.display(),
        count(items.len(), "answer")
    ));
    Ok(())
}

fn agree(folder: &RunFolder, sheets: &[PathBuf], reading: &Reading) -> Result<()> {
    if !folder.ratings().exists() {
        return Err(Error::in_file(
            folder.path(),
            "no judge has rated this run; add a [judge] table to its config, and run it again",
        ));
    }
    let judged = marks_in(&folder.ratings(), &Reading::default())?.into_iter();
    let whole =
        |Marks { on_topic, sound, quality }| Some(Rating { on_topic: on_topic?, sound: sound?, quality: quality? });
    let judged: Ratings = judged.filter_map(|(item, marks)| Some((item, whole(marks)?))).collect();

    let mut agreements = Vec::new();
    for path in sheets {
        let marks = marks_in(path, reading)?;
        let rated: Vec<_> = marks.iter().filter_map(|(item, &marks)| Some((marks, *judged.get(item)?))).collect();
        match (marks.len(), rated.len()) {
            (0, _) => return Err(Error::in_file(path, "nothing is rated here; fill in on_topic, sound or quality")),
            (_, 0) => {
                return Err(Error::in_file(
                    path,
                    "the judge has rated none of these answers; is the sheet from another run?",
                ));
            }
            (all, known) if known < all => {
                terminal::warn(format!(
                    "{}: {} left out, which the judge has not rated",
                    path.display(),
                    count(all - known, "answer")
                ));
            }
            _ => {}
        }
        agreements.extend(agreement::of_sheet(&path.file_name().unwrap_or_default().to_string_lossy(), &rated));
    }
    agreement::write(&folder.agreement(), &agreements)?;
    let table = agreement::read(&folder.agreement())?;
    terminal::print(format!("{}\n\n{}", table.for_terminal(), table.note));
    terminal::note(format!("\nWritten: {}", folder.agreement().display()));
    if folder.summary().exists() {
        figures::run(&figures::Arguments { folder: folder.path().to_owned() })
    } else {
        Ok(())
    }
}

/// By item, the rows that have anything filled in.
fn marks_in(path: &Path, reading: &Reading) -> Result<BTreeMap<String, Marks>> {
    let table = Table::read(path, MAX_MIB, reading, &COLUMNS)?;
    let mut items = BTreeMap::new();
    for row in table.rows() {
        let [item, on_topic, sound, quality] = COLUMNS.map(|name| table.column(name));
        let marks = Marks {
            on_topic: yes_or_no(row, on_topic?)?,
            sound: yes_or_no(row, sound?)?,
            quality: one_to_five(row, quality?)?,
        };
        if marks != Marks::default() && items.insert(row.text(item?)?.to_lowercase(), marks).is_some() {
            return Err(row.fault("this item is rated twice; give each person's ratings a file of their own"));
        }
    }
    Ok(items)
}

fn yes_or_no(row: Row, column: Column) -> Result<Option<bool>> {
    let read = |cell: String| match cell.to_lowercase().as_str() {
        word if YES.contains(&word) || NO.contains(&word) => Ok(YES.contains(&word)),
        _ => Err(row.fault_in(column, format!("is `{cell}`, but must be yes, no or blank"))),
    };
    row.optional(column)?.map(read).transpose()
}

fn one_to_five(row: Row, column: Column) -> Result<Option<u8>> {
    let read = |cell: String| {
        let rating = (1..=5).find(|&rating| cell.parse() == Ok(f64::from(rating)));
        rating.ok_or_else(|| row.fault_in(column, format!("is `{cell}`, but must be 1, 2, 3, 4, 5 or blank")))
    };
    row.optional(column)?.map(read).transpose()
}
