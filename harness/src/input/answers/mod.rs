//! The one step between reading and scoring, which decides what in each text is the answer.

mod draft;
mod effect;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use draft::Draft;
use effect::{Counted, Effect, Loss};
use indexmap::IndexMap;
use itertools::{Itertools, chain, iproduct};
use polars::prelude::{BooleanChunked, ChunkFilter, NewChunkedArray, StringChunked};
use serde_json::Value;

use super::kind::Kind;
use super::names::ancestors;
use super::offers::quoted;
use super::wanted::{ENDING_NAMES, PROMPT_NAMES, ROLE_NAMES, SYSTEM_NAMES};
use super::{Column, Row, Table, Wanted, envelope};
use crate::error::Result;

/// With more systems than this, only the total is given.
const MOST_SYSTEMS_LISTED: usize = 12;

/// Makes one text of each message that comes in parts.
pub(super) fn join_parts(table: &mut Table, column: Column) -> Result<()> {
    let is_log = table.origin.log.is_some();
    let joined = |row: Row| {
        let parts: Vec<Value> =
            serde_json::from_str(row.raw(column).ok().filter(|_| row.kind(column) == Kind::List)?).ok()?;
        let are_parts = envelope::are_parts(&parts) || is_log && parts.iter().all(Value::is_object);
        are_parts.then(|| envelope::text_of_parts(&parts).trim().to_owned())
    };
    let texts = table.rows().map(joined).collect_vec();
    if texts.iter().all(Option::is_none) {
        return Ok(());
    }
    let cells = texts
        .iter()
        .zip(table.cells(column)?.iter())
        .map(|(joined, cell)| joined.as_deref().or(cell).unwrap_or_default());
    let cells = StringChunked::from_iter_values("".into(), cells);
    table.replace(column, cells, |row| texts[row].is_some())
}

/// Takes all that is no answer out of the texts in `column`, and leaves out the rows that have none.
pub(super) fn keep(table: &mut Table, column: Column, wanted: &Wanted) -> Result<()> {
    let reading = &table.origin.reading;
    if reading.verbatim {
        let (cells, are_objects) =
            (table.cells(column)?.clone(), table.rows().map(|row| row.kind(column) == Kind::Object).collect_vec());
        return if reading.in_memory { Ok(()) } else { table.replace(column, cells, |row| are_objects[row]) };
    }
    let mut drafts = drafts(table, column, wanted)?;
    let systems = systems(table, column, wanted)?;
    let mut by_system: IndexMap<&str, Vec<&mut Draft>> = IndexMap::new();
    systems.iter().zip(&mut drafts).for_each(|(system, draft)| by_system.entry(system).or_default().push(draft));
    let is_promptfoo = table.origin.log.as_ref().is_some_and(|log| log.layout.name.starts_with("promptfoo"));
    by_system.values_mut().for_each(|drafts| draft::clean(drafts, is_promptfoo));
    if drafts.iter().all(|draft| draft.effects.is_empty() && !draft.is_structure) {
        return Ok(());
    }
    refuse_unclear(table, column, wanted, &drafts)?;

    let (removals, has_effects) = (removals(&drafts, &systems), drafts.iter().any(|draft| !draft.effects.is_empty()));
    let is_meant = |draft: &Draft| !draft.effects.contains(&Effect::LeaveOut(Loss::NoAnswer));
    let are_meant = BooleanChunked::from_iter_values("".into(), drafts.iter().map(is_meant));
    let texts = StringChunked::from_iter_values("".into(), drafts.iter().map(|draft| &draft.text));
    let are_texts = drafts.iter().map(|draft| !draft.is_structure).collect_vec();
    let stands = BooleanChunked::from_iter_values("".into(), drafts.iter().map(Draft::stands));
    let removals = format!("{removals}; {} takes the texts as they stand", reading.option("verbatim", ""));
    if !stands.any() {
        return Err(table.fault(format!("no text is left, since divlab {removals}")));
    }
    table.replace(column, texts, |row| are_texts[row])?;
    table.keep(&are_meant)?;
    table.keep_or_lose(&stands.filter(&are_meant)?)?;
    table.origin.removals.extend(has_effects.then_some(removals));
    Ok(())
}

/// The columns that hold what the texts in `column` answer, by their names.
pub(super) fn prompts(table: &Table, column: Column, wanted: &Wanted) -> Vec<Column> {
    let of_log = table.origin.log.iter().flat_map(|log| log.layout.prompt.map(|prompt| log.path(prompt)));
    let named = chain(wanted.question.clone(), of_log).filter_map(|name| table.find(&[name]).ok()?);
    named.chain(beside(table, column, &PROMPT_NAMES)).filter(|&prompt| prompt != column).collect()
}

fn drafts<'t>(table: &'t Table, column: Column, wanted: &Wanted) -> Result<Vec<Draft<'t>>> {
    let prompts = prompts(table, column, wanted);
    let endings = beside(table, column, &ENDING_NAMES);
    // A chat in a form that no layout knows still names its roles, unless the user means to score each.
    let is_asked =
        |role: Column| wanted.others.iter().any(|name| table.find(&[name]).is_ok_and(|found| found == Some(role)));
    let has_assistant = |role: Column| {
        table.origin.log.is_none() && table.rows().any(|row| row.raw(role).is_ok_and(|it| it == "assistant"))
    };
    let role = beside(table, column, &ROLE_NAMES).into_iter().find(|&role| has_assistant(role) && !is_asked(role));
    let is_others = |row: Row| {
        role.is_some_and(|role| row.raw(role).is_ok_and(|it| ["user", "human", "system", "tool"].contains(&it)))
    };
    let draft = |row: Row<'t>| {
        let text = row.raw(column)?;
        let loss =
            endings.iter().find_map(|&ending| Loss::of_ending(row.raw(ending).ok()?)).filter(|_| !text.is_empty());
        let loss = is_others(row).then_some(Loss::NoAnswer).or(loss);
        Ok(Draft {
            text: text.into(),
            prompts: prompts.iter().filter_map(|&prompt| row.raw(prompt).ok()).collect(),
            is_structure: matches!(row.kind(column), Kind::Object | Kind::List | Kind::SheetError),
            effects: BTreeSet::from_iter(loss.map(Effect::LeaveOut)),
            unclear_field: None,
        })
    };
    table.rows().map(draft).collect()
}

/// The name of each row's system. It is empty if the file names none.
fn systems<'t>(table: &'t Table, column: Column, wanted: &Wanted) -> Result<Vec<&'t str>> {
    let asked = wanted.system.iter().filter_map(|name| table.find(&[name]).ok()?);
    // A system prompt may stand under such a name too.
    let is_name =
        |&column: &Column| table.rows().all(|row| row.raw(column).is_ok_and(|name| (1..=100).contains(&name.len())));
    match asked.chain(beside(table, column, &SYSTEM_NAMES).into_iter().filter(is_name)).next() {
        Some(system) => table.rows().map(|row| row.raw(system)).collect(),
        None => Ok(vec![""; table.len()]),
    }
}

/// The columns of these `names` that stand on the way to the texts in `column`.
fn beside(table: &Table, column: Column, names: &[&str]) -> Vec<Column> {
    let prefixes = chain([""], ancestors(table.name(column))).collect_vec();
    iproduct!(names, prefixes).filter_map(|(name, prefix)| table.find(&[format!("{prefix}{name}")]).ok()?).collect()
}

fn refuse_unclear(table: &Table, column: Column, wanted: &Wanted, drafts: &[Draft]) -> Result<()> {
    let reading = &table.origin.reading;
    let verbatim = reading.option("verbatim", "");
    // Each row of `divlab embed` stands for a line, so none goes unasked.
    let keeps_rows = wanted.keeps_lines && table.origin.log.is_none() && !reading.skip_empty;
    for (row, draft) in table.rows().zip(drafts) {
        let problem = match (draft.effects.last(), &draft.unclear_field) {
            (Some(Effect::Refuse(cause)), _) => format!("{cause}, or take the texts as they stand with {verbatim}"),
            (_, Some(field)) => {
                let path = quoted(&format!("{}.{field}", table.name(column)));
                format!(
                    "is an object with several fields; take one, as with --text {path}, or all of it with {verbatim}"
                )
            }
            (Some(Effect::LeaveOut(_)), _) if keeps_rows => {
                format!("is a failed or cut-off reply; leave those out with --skip-empty, or keep them with {verbatim}")
            }
            _ => continue,
        };
        return Err(row.fault_in(column, problem));
    }
    Ok(())
}

/// Such as "removed thinking from 40 texts (old: 0, new: 40)".
fn removals(drafts: &[Draft], systems: &[&str]) -> String {
    let names = systems.iter().unique().collect_vec();
    let mut touched: BTreeMap<Effect, Vec<&str>> = BTreeMap::new();
    for (draft, system) in drafts.iter().zip(systems) {
        draft.effects.iter().for_each(|&effect| touched.entry(effect).or_default().push(system));
    }
    let describe = |(&effect, whose): (&Effect, &Vec<&str>)| {
        let counts = whose.iter().counts();
        let each = names.iter().map(|name| format!("{name}: {}", counts.get(name).unwrap_or(&0))).join(", ");
        let each = if (2..=MOST_SYSTEMS_LISTED).contains(&names.len()) { format!(" ({each})") } else { String::new() };
        format!("{}{each}", Counted(effect, whose.len()))
    };
    touched.iter().map(describe).join(", ")
}
