//! `divlab select`: keeps a file's varied rows, or one of each group of near-duplicates.

mod fates;
mod flags;
mod outcome;
mod rows;
mod source;

use std::path::Path;

use fates::Judge;
pub use flags::Flags;
use itertools::{Itertools, chain};
use outcome::Outcome;
use rows::Rows;
use source::Source;

use crate::analysis::ResultTable;
use crate::analysis::dataset::duplicates::Likeness;
use crate::analysis::dataset::{Dataset, VectorSource};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::{OutputFolder, Purpose};
use crate::input::WholeRecords;
use crate::stop::StopSwitch;

/// All that selecting has found.
pub struct Selected {
    /// For each record of the input.
    pub are_kept: Vec<bool>,
    /// A row for each group.
    pub summary: ResultTable,
    /// For a library's caller, whose rows count from 0.
    pub dropped: ResultTable,
    pub outcome: String,
}

pub async fn run(flags: &Flags, stop: &StopSwitch, events: &Events) -> Result<Selected> {
    // All that speaks against the command shows before any text is embedded.
    check_outputs(flags)?;
    let (input, bytes) = Source::of_input(flags, events)?;
    let records =
        bytes.zip(flags.out.as_ref()).map(|(bytes, out)| WholeRecords::of(&input.table, bytes, out)).transpose()?;
    let avoided = Source::of_avoided(flags, &input, events)?;
    let rows = Rows::of(&input, avoided.as_ref(), flags, events)?;

    let texts = rows.texts.iter().map(AsRef::as_ref).collect_vec();
    let embedder = flags.embedding.embed(flags.embedder.as_deref(), (&texts, &[]), stop, events).await?;
    embedder.warnings(&texts, &[], "text").iter().for_each(|warning| events.warn(warning));
    let dataset = Dataset { texts: &texts, source: VectorSource::Embedder(&embedder) };
    let likeness = Likeness::of(dataset, &rows.contexts, flags.threshold)?;
    let judge = Judge { flags, rows: &rows, dataset, likeness: &likeness, stop, events };
    let fates = judge.decide()?;

    let outcome = Outcome::of(&judge, &fates)?;
    let in_words = outcome.in_words();
    if !flags.is_library {
        events.note(format!("\n{in_words}\n"));
    }
    if let Some((records, out)) = records.zip(flags.out.as_ref()) {
        publish(out, events, |draft, _| records.write(&outcome.are_kept, draft))?;
    }
    if let Some(path) = &flags.dropped {
        publish(path, events, |draft, name| outcome.dropped(1)?.write(&draft.join(name)))?;
    }
    let dropped = if flags.is_library { outcome.dropped(0)? } else { ResultTable::default() };
    Ok(Selected { summary: outcome.summary(&embedder.label)?, are_kept: outcome.are_kept, dropped, outcome: in_words })
}

fn check_outputs(flags: &Flags) -> Result<()> {
    match (&flags.out, &flags.rows[0]) {
        (None, _) if !flags.is_library => return Err(Error::Input("name the file to write with --out".to_owned())),
        (Some(_), Some(_)) => {
            return Err(Error::Input("--out copies the rows of a file; save rows in memory yourself".to_owned()));
        }
        _ => {}
    }
    // A file that is yet to be written is known by its folder.
    let real = |path: &Path| {
        let whole = std::path::absolute(if path == Path::new("-") { Path::new("/dev/stdin") } else { path }).ok()?;
        whole
            .canonicalize()
            .ok()
            .or_else(|| Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?)))
            .or(Some(whole))
    };
    let mut taken = chain([&flags.file], &flags.avoid).map(|path| real(path)).collect_vec();
    for path in chain(&flags.out, &flags.dropped) {
        if taken.contains(&real(path)) {
            return Err(Error::in_file(
                path,
                "this is named twice, and a file that is read is never replaced; write to another",
            ));
        }
        taken.push(real(path));
        let (folder, name) = OutputFolder::around(path)?;
        folder.require_free(&name, Purpose::Selection)?;
    }
    Ok(())
}

/// `write` gets a draft's folder, and the name of `path`.
fn publish(path: &Path, events: &Events, write: impl FnOnce(&Path, &str) -> Result<()>) -> Result<()> {
    let (folder, name) = OutputFolder::around(path)?;
    folder.add(Purpose::Selection, |draft| write(draft, &name))?;
    events.note(format!("Written: {}", path.display()));
    Ok(())
}
