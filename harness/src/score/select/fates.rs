//! Decides which rows are kept.

use std::cmp::Reverse;
use std::sync::Mutex;

use itertools::{Itertools, chain};
use rayon::prelude::*;
use vendi::Original;

use super::flags::Flags;
use super::rows::Rows;
use crate::analysis::dataset::Dataset;
use crate::analysis::dataset::choice::Choice;
use crate::analysis::dataset::duplicates::{LABEL_BYTES, Likeness, SHORT_BYTES};
use crate::analysis::dataset::outliers::{self, Oddity};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::stop::StopSwitch;
use crate::sync::lock;

/// Smaller groups do not show well what is usual in them, so their outliers are found among them all.
const FEWEST_FOR_OWN_OUTLIERS: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Kept,
    /// It nearly repeats a row of the file to avoid.
    Avoided(Original),
    Duplicate(Original),
    /// With its rank among those that it was found with, from 0 for the oddest.
    Outlier(Oddity, usize),
    /// Nothing speaks against it, but enough others were picked.
    Spare,
}

pub struct Fates {
    /// For each row of the input.
    pub each: Vec<Fate>,
    /// How many were kept, for want of others, although they are near-duplicates or outliers.
    pub makeshifts: usize,
    /// What a reader should know of the search for near-duplicates.
    pub caveat: Option<&'static str>,
}

pub struct Judge<'a> {
    pub flags: &'a Flags,
    pub rows: &'a Rows<'a>,
    pub dataset: Dataset<'a>,
    pub likeness: &'a Likeness<'a>,
    pub stop: &'a StopSwitch,
    pub events: &'a Events,
}

impl Judge<'_> {
    pub fn decide(&self) -> Result<Fates> {
        let Self { flags, rows, likeness, stop, events, .. } = *self;
        let mut fates = Fates { each: vec![Fate::Kept; rows.avoided.start], makeshifts: 0, caveat: None };
        if !rows.avoided.is_empty() {
            let all = chain(rows.avoided.clone(), 0..rows.avoided.start).collect_vec();
            let is_across = |earlier, later| rows.avoided.contains(&earlier) && !rows.avoided.contains(&later);
            let found = likeness.search(&[&all], LABEL_BYTES, &is_across, stop, events)?;
            fates.caveat = found.caveat();
            fates.mark(found.originals, Fate::Avoided);
        }
        if flags.distinct || flags.n.is_some() {
            let groups = self.still_kept(&fates);
            let found = likeness.search(
                &groups.iter().map(Vec::as_slice).collect_vec(),
                SHORT_BYTES,
                &|_, _| true,
                stop,
                events,
            )?;
            fates.caveat = fates.caveat.or(found.caveat());
            fates.mark(found.originals, Fate::Duplicate);
        }
        if let Some(wanted) = flags.n {
            if !flags.keep_outliers {
                self.mark_outliers(&mut fates)?;
            }
            self.pick(&mut fates, wanted.get())?;
        }
        Ok(fates)
    }

    fn still_kept(&self, fates: &Fates) -> Vec<Vec<usize>> {
        let kept = |rows: &Vec<usize>| rows.iter().copied().filter(|&row| fates.each[row] == Fate::Kept).collect();
        self.rows.groups.values().map(kept).collect()
    }

    fn mark_outliers(&self, fates: &mut Fates) -> Result<()> {
        let (large, small): (Vec<_>, Vec<_>) =
            self.still_kept(fates).into_iter().partition(|rows| rows.len() >= FEWEST_FOR_OWN_OUTLIERS);
        for rows in chain(large, [small.concat()]) {
            self.require_wanted()?;
            for (rank, (row, oddity)) in outliers::find(self.dataset, &rows)?.into_iter().enumerate() {
                fates.each[row] = Fate::Outlier(oddity, rank);
            }
        }
        Ok(())
    }

    fn pick(&self, fates: &mut Fates, wanted: usize) -> Result<()> {
        let groups = self.rows.groups.values().collect_vec();
        let all_wanted = groups.iter().map(|rows| rows.len().min(wanted)).sum();
        let progress = Mutex::new(self.events.progress("picking", all_wanted, "rows"));
        let advance = |rows: usize| {
            lock(&progress).advance(rows);
            self.require_wanted()
        };
        let avoided = self.rows.avoided.clone().collect_vec();
        let pick = |rows: &Vec<usize>| {
            let mut choice = Choice::new(self.dataset, &self.rows.merits, wanted, &avoided)?;
            // A near-duplicate does less harm than junk, so those fill up before the outliers do, the least odd first.
            let original = |row: usize| match fates.each[row] {
                Fate::Duplicate(original) if !self.flags.distinct => (true, fates.each[original.row]),
                own => (false, own),
            };
            for is_copy in [false, true] {
                choice.pick_from(
                    rows.iter().copied().filter(|&row| original(row) == (is_copy, Fate::Kept)).collect(),
                    advance,
                )?;
            }
            let odd = rows.iter().filter_map(|&row| match original(row) {
                (is_copy, Fate::Outlier(_, rank)) => Some((is_copy, Reverse(rank), row)),
                _ => None,
            });
            Ok(chain(choice.picked, odd.sorted().map(|(.., row)| row)).take(wanted).collect_vec())
        };
        let picked = groups.into_par_iter().map(pick).collect::<Result<Vec<_>>>()?;
        fates.each.iter_mut().filter(|fate| **fate == Fate::Kept).for_each(|fate| *fate = Fate::Spare);
        for row in picked.into_iter().flatten() {
            fates.makeshifts += usize::from(std::mem::replace(&mut fates.each[row], Fate::Kept) != Fate::Spare);
        }
        Ok(())
    }

    fn require_wanted(&self) -> Result<()> {
        if self.stop.is_requested() { Err(Error::failure("interrupted")) } else { Ok(()) }
    }
}

impl Fates {
    fn mark(&mut self, originals: Vec<Option<Original>>, fate: fn(Original) -> Fate) {
        self.each.iter_mut().zip(originals).for_each(|(own, original)| *own = original.map_or(*own, fate));
    }

    pub fn count(&self, rows: &[usize], is_counted: impl Fn(Fate) -> bool) -> usize {
        rows.iter().filter(|&&row| is_counted(self.each[row])).count()
    }
}
