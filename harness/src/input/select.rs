//! Chooses a table's rows: by the user's filters, and by the layout of a log.

use std::collections::HashMap;

use itertools::{Itertools, izip};
use polars::prelude::{BooleanChunked, ChunkCompareEq, ChunkFilter, ChunkFull, NewChunkedArray, StringChunked};
use unicode_normalization::UnicodeNormalization;

use super::layouts::Log;
use super::reading::Split;
use super::table::shorten;
use super::{Column, Filter, Row, Table, Wanted};
use crate::error::Result;
use crate::text::{capitalised, count};

const MOST_LISTED: usize = 12;

pub(super) fn split(table: &mut Table, split: &Split) -> Result<()> {
    let column = table.column(&split.column)?;
    let mut parts = vec![Vec::new(); split.names.len()];
    for row in table.rows() {
        let text = row.filled(column)?;
        let unfit = || row.fault_in(column, format!("is `{}`, which does not fit `{}`", shorten(text), split.pattern));
        let found = split.regex.captures(text).ok_or_else(unfit)?;
        for (part, found) in parts.iter_mut().zip(found.iter().skip(1).flatten()) {
            part.push(found.as_str().trim());
        }
    }
    let parts = parts.iter().map(|part| StringChunked::from_slice("".into(), part)).collect_vec();
    split.names.iter().zip(parts).try_for_each(|(name, part)| table.set(name, part))
}

/// Applies the user's filters. If they keep nothing, returns what the table has instead.
pub(super) fn keep_asked(table: &mut Table) -> Result<Option<String>> {
    let filters = table.origin.reading.filters.clone();
    if filters.is_empty() || table.is_empty() {
        return Ok(None);
    }
    let columns: Vec<Column> = filters.iter().map(|filter| table.column(&filter.column)).try_collect()?;
    for (row, &column) in table.rows().flat_map(|row| columns.iter().map(move |column| (row, column))) {
        row.optional(column)?;
    }
    let mask = passing(table, &filters)?;
    let asked = filters.iter().join(", ");
    let miss = if mask.any() { None } else { Some(format!("no row has {asked}; {}", values_in(table, &filters)?)) };
    // A misspelt value would otherwise pass unseen, where other rows are kept.
    for filter in filters.iter().filter(|filter| miss.is_none() && !filter.value.is_empty()) {
        let equal = [Filter { is_equal: true, ..filter.clone() }];
        if filter.column != super::FILE && !passing(table, &equal)?.any() {
            table.origin.warnings.push(format!("no row has {}; {}", equal[0], values_in(table, &equal)?));
        }
    }
    let before = table.len();
    table.keep(&mask)?;
    table.origin.notes.push(format!("kept {} of {} with {asked}", table.len(), count(before, "row")));
    Ok(miss)
}

pub(super) fn skip_empty(table: &mut Table, text: Column) -> Result<()> {
    let skipped = table.keep_or_lose(&table.cells(text)?.not_equal(""))?;
    table.origin.notes.extend((skipped > 0).then(|| format!("left out {}", count(skipped, "empty text"))));
    Ok(())
}

/// Keeps a log's replies, once each, and says what was left out.
pub(super) fn keep_replies(table: &mut Table, log: &Log, wanted: &Wanted) -> Result<()> {
    let mut left_out = Vec::new();
    if let Some(column) = table.find(log.layout.repeated_by.map(|name| log.path(name)).as_slice())?
        && !is_grouped(table, wanted, column)?
        && let repeats @ 1.. = table.keep(&first_listings(table, column)?)?
    {
        left_out.push(format!("{} listed again under another `{}`", count(repeats, "reply"), table.name(column)));
    }
    let text = table.column(&log.text)?;
    for name in log.layout.last_words {
        if let Some(last) = table.find(&[log.path(name)])? {
            let is_preferred = passing(table, &log.filters(log.layout.only_choice))? & table.cells(last)?.not_equal("");
            let cells = izip!(is_preferred.iter(), table.cells(last)?.iter(), table.cells(text)?.iter());
            let cells = cells.map(|(is_preferred, last, own)| {
                if is_preferred == Some(true) { last } else { own }.unwrap_or_default()
            });
            let cells = StringChunked::from_iter_values("".into(), cells);
            table.replace(text, cells, |_| false)?;
        }
    }
    let mut are_answers = passing(table, &answer_filters(table, log, wanted)?)?;
    if let Some(calls) = table.find(&[log.tool_calls()])? {
        // An empty turn that calls a tool has not failed.
        let calls = table.cells(calls)?;
        are_answers = are_answers & (table.cells(text)?.not_equal("") | calls.equal("") | calls.equal("[]"));
    }
    if let Some((speaker, sign)) = log.layout.people {
        let speakers = table.cells(table.column(&log.path(speaker))?)?;
        let people = speakers.filter(&passing(table, &log.filters(&[sign]))?)?;
        are_answers =
            people.iter().flatten().unique().fold(are_answers, |mask, person| mask & speakers.not_equal(person));
    }
    if let others @ 1.. = table.keep(&are_answers)? {
        left_out.push(format!("{} of people, systems or tools", count(others, "turn")));
    }
    let successes = passing(table, &log.filters(log.layout.successes))? & table.cells(text)?.not_equal("");
    left_out.push(count(table.keep_or_lose(&successes)?, "failed or empty reply"));

    let cached = log.filters(log.layout.cached);
    if !cached.is_empty()
        && let cached @ 1.. = passing(table, &cached)?.num_trues()
    {
        table.origin.warnings.push(format!(
            "{} came from the tool's cache; copies of one reply lower a score, so run it with the cache off",
            count(cached, "reply")
        ));
    }
    let (name, kept) = (log.layout.name, count(table.len(), "reply"));
    table.origin.notes.push(format!(
        "read as {name}, with {kept} at `{}`; left out {}",
        log.text,
        left_out.join(" and ")
    ));
    Ok(())
}

/// The rows that have the same value in `column` as the first row of their set.
fn first_listings(table: &Table, column: Column) -> Result<BooleanChunked> {
    let sets = table.log_sets()?;
    let mut firsts = HashMap::new();
    let is_first = |row: Row<'_>| {
        let set: Vec<_> = sets.iter().map(|&(_, set)| row.optional(set)).try_collect()?;
        let value = row.optional(column)?;
        Ok(*firsts.entry(set).or_insert_with(|| value.clone()) == value)
    };
    table.rows().map(is_first).collect()
}

/// The layout's rule for what an answer is, but for the parts on which the user has spoken.
fn answer_filters(table: &Table, log: &Log, wanted: &Wanted) -> Result<Vec<Filter>> {
    let asked_of = |filter: &Filter| -> Result<(Vec<&Filter>, bool)> {
        let Some(column) = table.find(&[&filter.column])? else { return Ok((Vec::new(), false)) };
        let is_on_it = |asked: &&Filter| table.find(&[&asked.column]).is_ok_and(|found| found == Some(column));
        Ok((table.origin.reading.filters.iter().filter(is_on_it).collect(), is_grouped(table, wanted, column)?))
    };
    let unsure = log.filters(log.layout.unsure);
    if let Some(speaker) = unsure.last()
        && passing(table, &unsure)?.any()
    {
        for filter in &unsure {
            let (asked, is_grouped) = asked_of(filter)?;
            if is_grouped || !asked.is_empty() {
                return Ok(Vec::new());
            }
        }
        return Err(table.fault(format!(
            "turns with the role `user` have names, so they could be people's or agents' ({}); keep the assistant's \
             with --where role=assistant, or leave out the people with --where 'name!=NAME'",
            values_in(table, std::slice::from_ref(speaker))?
        )));
    }
    let mut filters = Vec::new();
    for filter in log.filters(log.layout.answers) {
        let (asked, is_grouped) = asked_of(&filter)?;
        let is_overruled =
            if filter.is_equal { is_grouped || !asked.is_empty() } else { asked.iter().any(|asked| asked.is_equal) };
        filters.extend((!is_overruled).then_some(filter));
    }
    Ok(filters)
}

fn is_grouped(table: &Table, wanted: &Wanted, column: Column) -> Result<bool> {
    wanted.others.iter().map(|name| table.find(&[name])).process_results(|mut found| found.contains(&Some(column)))
}

/// The rows that pass every filter, where several `=` on one column are alternatives. A missing column is empty.
fn passing(table: &Table, filters: &[Filter]) -> Result<BooleanChunked> {
    let all = |value: bool| BooleanChunked::full("".into(), value, table.len());
    let mut alternatives: Vec<(Option<Column>, BooleanChunked)> = Vec::new();
    let mut mask = all(true);
    for Filter { column, value, is_equal, ignores_case } in filters {
        let column = table.find(&[column])?;
        let mut equal = all(column.is_none() && value.is_empty());
        if let Some(column) = column {
            let cases = ignores_case.then(|| [value.to_uppercase(), capitalised(value.clone())]).into_iter().flatten();
            for spelling in
                [value.clone(), value.nfc().collect(), value.nfd().collect()].into_iter().chain(cases).unique()
            {
                equal = equal | table.cells(column)?.equal(spelling.as_str());
            }
        }
        match alternatives.iter_mut().find(|(known, _)| column.is_some() && *known == column) {
            _ if !is_equal => mask = mask & !equal,
            Some((_, any)) => *any = &*any | &equal,
            None => alternatives.push((column, equal)),
        }
    }
    Ok(alternatives.into_iter().fold(mask, |mask, (_, any)| mask & any))
}

/// Such as "`role` is user, assistant".
fn values_in(table: &Table, filters: &[Filter]) -> Result<String> {
    let describe = |name: &String| {
        let cells = table.cells(table.column(name)?)?.iter().flatten();
        let mut values = cells.filter(|cell| !cell.is_empty()).unique().map(shorten);
        let listed = values.by_ref().take(MOST_LISTED).join(", ");
        let listed = if listed.is_empty() { "empty" } else { &listed };
        Ok(format!("`{name}` is {listed}{}", if values.next().is_some() { ", …" } else { "" }))
    };
    filters.iter().map(|filter| &filter.column).unique().map(describe).process_results(|mut all| all.join("; "))
}
