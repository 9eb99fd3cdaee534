//! Says what was kept and dropped, and how the score has changed.

use indicatif::HumanCount;
use itertools::Itertools;
use rayon::prelude::*;

use super::fates::{Fate, Fates, Judge};
use super::rows::{Absence, Rows};
use crate::analysis::dataset::sample;
use crate::analysis::stats::mean;
use crate::analysis::{Frame, ResultTable};
use crate::error::Result;
use crate::text::{count, excerpt, listed, number, wrapped};

const EXAMPLE_CHARS: usize = 88;

pub struct Outcome<'a> {
    judge: &'a Judge<'a>,
    fates: &'a Fates,
    /// For each record of the input.
    pub are_kept: Vec<bool>,
    groups: Vec<GroupScores<'a>>,
}

struct GroupScores<'a> {
    labels: &'a [String],
    rows: &'a [usize],
    before: Option<f64>,
    after: Option<f64>,
    /// That of as many random rows as were picked.
    random: Option<f64>,
}

impl<'a> Outcome<'a> {
    pub fn of(judge: &'a Judge<'a>, fates: &'a Fates) -> Result<Self> {
        let score =
            |rows: &[usize]| (!rows.is_empty()).then(|| judge.dataset.spectrum(rows).map(|it| it.score())).transpose();
        let scores = |(labels, rows): (&'a Vec<String>, &'a Vec<usize>)| {
            let all = rows.iter().copied().sorted_unstable().collect_vec();
            let kept = all.iter().copied().filter(|&row| fates.each[row] == Fate::Kept).collect_vec();
            let random = sample(&all, judge.flags.n.map_or(0, |_| kept.len()));
            Result::Ok(GroupScores {
                labels,
                rows,
                before: score(&all)?,
                after: score(&kept)?,
                random: score(&random)?,
            })
        };
        let groups = judge.rows.groups.iter().collect_vec().into_par_iter().map(scores).collect::<Result<_>>()?;
        let Rows { records, absent, .. } = judge.rows;
        let mut are_kept = vec![false; fates.each.len() + absent.len()];
        fates.each.iter().zip(records).for_each(|(fate, record)| are_kept[record - 1] = *fate == Fate::Kept);
        absent
            .iter()
            .for_each(|(record, &why)| are_kept[record - 1] = why == Absence::Textless && judge.flags.n.is_none());
        Ok(Self { judge, fates, are_kept, groups })
    }

    /// A row for each group.
    pub fn summary(&self, embedder: &str) -> Result<ResultTable> {
        let counted = |is: fn(Fate) -> bool| move |group: &GroupScores| self.fates.count(group.rows, is) as u64;
        Frame::of(&self.groups)
            .each(self.judge.flags.group.iter().enumerate(), |table, (place, name)| {
                table.label(name, |it| &it.labels[place])
            })
            .integer("n", |group| group.rows.len() as u64)
            .integer("kept", counted(|fate| fate == Fate::Kept))
            .integer("avoided", counted(|fate| matches!(fate, Fate::Avoided(_))))
            .integer("duplicates", counted(|fate| matches!(fate, Fate::Duplicate(_))))
            .integer("outliers", counted(|fate| matches!(fate, Fate::Outlier(..))))
            .float("vendi_before", |group| group.before)
            .float("vendi_after", |group| group.after)
            .float("vendi_random", |group| group.random)
            .text("embedder", |_| embedder)
            .finish()
    }

    /// A row for each record that was dropped for a cause, with records counted from `first`.
    pub fn dropped(&self, first: usize) -> Result<ResultTable> {
        let rows = self.judge.rows;
        let mut places = vec![None; self.are_kept.len()];
        (0..self.fates.each.len()).for_each(|row| places[rows.records[row] - 1] = Some(row));
        let reason = |record: usize, row: Option<usize>| match row.map(|row| self.fates.each[row]) {
            None => rows.absent.get(&(record + 1)).filter(|_| !self.are_kept[record]).map(|why| (why.name(), None)),
            Some(Fate::Avoided(original)) => Some(("avoided", Some(original))),
            Some(Fate::Duplicate(original)) => Some(("duplicate", Some(original))),
            Some(Fate::Outlier(oddity, _)) => Some((oddity.name(), None)),
            Some(Fate::Kept | Fate::Spare) => None,
        };
        let dropped = places
            .into_iter()
            .enumerate()
            .filter_map(|(record, row)| Some((record, row, reason(record, row)?)))
            .collect_vec();
        let text = |row: Option<usize>| row.map_or("", |row| &rows.texts[row]);
        Frame::of(&dropped)
            .integer("record", |(record, ..)| (record + first) as u64)
            .text("reason", |(.., (reason, _))| reason)
            .optional_integer("like_record", |(.., (_, like))| {
                like.map(|like| (rows.records[like.row] - 1 + first) as u64)
            })
            .float("cosine", |(.., (_, like))| like.map(|like| like.cosine.into()))
            .text("text", |(_, row, _)| text(*row))
            .text("like_text", |(.., (_, like))| text(like.map(|like| like.row)))
            .finish()
    }

    /// For a person to read.
    pub fn in_words(&self) -> String {
        let paragraphs = [Some(wrapped(&self.counts())), self.examples(), Some(wrapped(&self.scores()))];
        paragraphs.into_iter().flatten().join("\n\n")
    }

    fn counts(&self) -> String {
        let Fates { each, makeshifts, caveat } = self.fates;
        let counted = |is: fn(&Fate) -> bool| each.iter().filter(|fate| is(fate)).count();
        let absent = |why| self.judge.rows.absent.values().filter(|&&own| own == why).count();
        let (textless, picks) = (absent(Absence::Textless), self.judge.flags.n.is_some());
        let dropped = [
            (absent(Absence::Failed), "row", " with an empty, failed or cut-off text"),
            (absent(Absence::Filtered), "row", " left out by --where"),
            (if picks { textless } else { 0 }, "row", " with no text to compare"),
            (counted(|fate| matches!(fate, Fate::Avoided(_))), "near-duplicate", " of rows to avoid"),
            (counted(|fate| matches!(fate, Fate::Duplicate(_))), "near-duplicate", ""),
            (counted(|fate| matches!(fate, Fate::Outlier(..))), "outlier", " that may be junk"),
            (counted(|fate| *fate == Fate::Spare), "row", " that would add less variety"),
        ];
        let dropped =
            dropped.iter().filter(|it| it.0 > 0).map(|&(rows, noun, rest)| count(rows, noun) + rest).collect_vec();
        let kept = HumanCount(self.are_kept.iter().filter(|&&is_kept| is_kept).count() as u64);
        let is_short = |group: &&GroupScores| {
            self.judge.flags.n.is_some_and(|n| self.fates.count(group.rows, |fate| fate == Fate::Kept) < n.get())
        };
        let sentences = [
            Some(format!("Kept {kept} of {}.", count(self.are_kept.len(), "row"))),
            (textless > 0 && !picks).then(|| {
                format!("That includes {} with no text to compare, as in a call of a tool.", count(textless, "row"))
            }),
            (!dropped.is_empty()).then(|| format!("Dropped {}.", listed(&dropped))),
            (*makeshifts > 0).then(|| {
                format!(
                    "For want of others, near-duplicates or outliers make up {} of the kept rows.",
                    HumanCount(*makeshifts as u64)
                )
            }),
            match (self.groups.iter().filter(is_short).count(), self.groups.len()) {
                (0, _) => None,
                (_, 1) => Some("There are too few rows to keep as many as were asked for.".to_owned()),
                (short, _) => Some(format!(
                    "In {}, there are too few rows to keep as many as were asked for.",
                    count(short, "group")
                )),
            },
            Some(format!("Near-duplicates {}.", self.judge.likeness.described())),
            caveat.map(str::to_owned),
        ];
        sentences.into_iter().flatten().join(" ")
    }

    /// The two drops that are the most in doubt, so that a threshold which does not fit shows at once.
    fn examples(&self) -> Option<String> {
        let quoted = |row: usize| excerpt(&self.judge.rows.texts[row], EXAMPLE_CHARS);
        let pairs = self.fates.each.iter().enumerate().filter_map(|(row, fate)| match fate {
            Fate::Duplicate(original) | Fate::Avoided(original) => Some((row, original)),
            _ => None,
        });
        let pair = pairs.min_by(|a, b| a.1.cosine.total_cmp(&b.1.cosine)).map(|(row, original)| {
            format!(
                "The least alike near-duplicate, and the row that it repeats:\n  {}\n  {}",
                quoted(row),
                quoted(original.row)
            )
        });
        let outlier = self.fates.each.iter().position(|fate| matches!(fate, Fate::Outlier(..)));
        let outlier = outlier
            .map(|row| format!("The first outlier (--keep-outliers lets such rows be picked):\n  {}", quoted(row)));
        Some(pair.into_iter().chain(outlier).join("\n")).filter(|examples| !examples.is_empty())
    }

    fn scores(&self) -> String {
        // A group with no row left has no score, and so must count on neither side.
        let left = || self.groups.iter().filter(|group| group.after.is_some());
        let of = |score: fn(&GroupScores) -> Option<f64>| number(mean(left().filter_map(score)), 2);
        let subject = if self.groups.len() > 1 { "The groups' mean Vendi Score" } else { "The Vendi Score" };
        let change = format!("{subject} goes from {} to {}.", of(|it| it.before), of(|it| it.after));
        let has_chosen = self.judge.flags.n.is_some() && left().any(|group| group.random != group.before);
        match left().next() {
            None => "No row is left to score.".to_owned(),
            Some(_) if !has_chosen => change,
            Some(_) => format!(
                "{change} Fewer rows score less, so compare that with {} for as many random rows. The embedder that \
                 picked the rows also scores them, and so favours them.",
                of(|it| it.random)
            ),
        }
    }
}
