//! What a report says of a dataset itself: what repeats in it, what it is about, and what stands out.

use std::cmp::Reverse;

use indicatif::HumanCount;
use itertools::Itertools;
use rayon::prelude::*;

use super::duplicates::{Likeness, Repeats};
use super::themes::Theme;
use super::{Dataset, map, outliers, sample, themes};
use crate::analysis::figures::Chart;
use crate::analysis::figures::scatter::{Dot, Scatter};
use crate::analysis::measures::openings::opening;
use crate::analysis::report::{Section, Titled};
use crate::analysis::{TextTable, cells};
use crate::error::Result;
use crate::text::{count, excerpt, share_of};

/// Themes and outliers come from a sample of this many rows.
const MOST_SAMPLED: usize = 20_000;
const FEWEST_FOR_THEMES: usize = 20;
const MOST_LISTED: usize = 15;
const EXCERPT_CHARS: usize = 300;

pub struct Profile<'a> {
    pub dataset: Dataset<'a>,
    pub likeness: &'a Likeness<'a>,
    pub repeats: &'a Repeats,
}

impl Profile<'_> {
    /// The rows of each group of near-duplicates, of which the original is the first. The largest group comes first.
    pub fn duplicate_groups(&self) -> Vec<Vec<usize>> {
        let repeats = self.repeats.originals.iter().enumerate().filter_map(|(row, it)| Some(((*it)?.row, row)));
        let groups = repeats.into_group_map().into_iter().map(|(first, rest)| [vec![first], rest].concat());
        groups.sorted_unstable_by_key(|rows| (Reverse(rows.len()), rows[0])).collect()
    }

    /// A sentence on how much repeats, going by the [`duplicate_groups`](Self::duplicate_groups).
    pub fn repetition(&self, groups: &[Vec<usize>]) -> String {
        let all = self.dataset.texts.len();
        let repeats: usize = groups.iter().map(|rows| rows.len() - 1).sum();
        let copies: usize = groups.iter().map(|rows| rows.len() - self.dataset.without_copies(rows).len()).sum();
        if repeats == 0 {
            return "No text nearly repeats another.".to_owned();
        }
        format!(
            "Of all the texts, {} ({}) repeat an earlier one, nearly or exactly, and {} do so exactly. Without the \
             repeats, {} would be left.",
            share_of(repeats, all),
            HumanCount(repeats as u64),
            share_of(copies, all),
            count(all - repeats, "text"),
        )
    }

    /// `groups` are the [`duplicate_groups`](Self::duplicate_groups), which the table in `file` has.
    pub fn sections(&self, groups: &[Vec<usize>], file: &str) -> Result<Vec<Section>> {
        let all = Vec::from_iter(0..self.dataset.texts.len());
        let some = sample(&all, MOST_SAMPLED);
        let sampled = (some.len() < all.len())
            .then(|| format!("This rests on a random sample of {}.", count(some.len(), "text")));
        let sections = [
            self.themes(&some, sampled.as_deref())?,
            self.duplicates(groups, file),
            self.openings(),
            self.outliers(&some, sampled.as_deref())?,
        ];
        Ok(sections.into_iter().flatten().collect())
    }

    fn themes(&self, rows: &[usize], sampled: Option<&str>) -> Result<Option<Section>> {
        if self.dataset.without_copies(rows).len() < FEWEST_FOR_THEMES {
            return Ok(None);
        }
        let themes = themes::find(self.dataset, rows)?;
        let names =
            themes.iter().zip(1..).map(|(it, number)| format!("{number}. {}", it.keywords.join(", "))).collect_vec();
        let listed = themes.iter().zip(&names).map(|(theme, name)| Titled {
            title: format!("{name} ({})", share_of(theme.rows.len(), rows.len())),
            items: theme.examples.iter().map(|&row| self.excerpt(row)).collect(),
        });
        let about = "The texts are split into a few groups of similar ones, so a theme may cover several topics. Each is \
            named by the words that set it apart, and has its share of the texts and its most typical ones.";
        Ok(Some(Section {
            paragraphs: vec![[about].into_iter().chain(sampled).join(" ")],
            cards: listed.collect(),
            charts: vec![("map".to_owned(), Chart::Scatter(self.map(&themes, names)?))],
            ..Section::titled("Themes")
        }))
    }

    fn map(&self, themes: &[Theme], names: Vec<String>) -> Result<Scatter> {
        let placed =
            themes.iter().enumerate().flat_map(|(place, theme)| theme.rows.iter().map(move |&row| (row, place)));
        let placed = placed.sorted_unstable().collect_vec();
        let shown =
            sample(&Vec::from_iter(0..placed.len()), map::MOST_POINTS).into_iter().map(|it| placed[it]).collect_vec();
        let points = map::layout(&self.dataset.vectors(&shown.iter().map(|&(row, _)| row).collect_vec())?);
        let dot = |(&(row, series), [x, y]): (_, [f32; 2])| Dot { x, y, series, text: self.excerpt(row) };
        let which = if shown.len() < self.dataset.texts.len() { "random text" } else { "text" };
        Ok(Scatter {
            dots: shown.iter().zip(points).map(dot).collect(),
            series: names,
            caption: format!(
                "A map of {} (t-SNE). Similar texts lie close together, but long distances mean little.",
                count(shown.len(), which)
            ),
        })
    }

    fn duplicates(&self, groups: &[Vec<usize>], file: &str) -> Option<Section> {
        let cosine = |row: usize| self.repeats.originals[row].map_or(1.0, |original| original.cosine);
        let row = |rows: &Vec<usize>| {
            let others = rows.iter().copied().filter(|&row| self.dataset.texts[row] != self.dataset.texts[rows[0]]);
            let farthest = others.min_by(|&a, &b| cosine(a).total_cmp(&cosine(b)));
            cells![
                "first text" => self.excerpt(rows[0]),
                "least alike in its group" => farthest.map_or("(all are exact copies)".to_owned(), |row| self.excerpt(row)),
                "texts" => HumanCount(rows.len() as u64),
            ]
        };
        let title = format!("The largest of {}", count(groups.len(), "group"));
        let note = format!("`{file}` has them all. `divlab select --distinct` keeps one row of each.");
        let rule = format!("Near-duplicates {}.", self.likeness.described());
        (!groups.is_empty()).then(|| Section {
            paragraphs: vec![[&*rule].into_iter().chain(self.repeats.caveat()).join(" ")],
            tables: vec![TextTable::new(&title, &note, 2, groups.iter().take(MOST_LISTED).map(row))],
            ..Section::titled("Near-duplicates")
        })
    }

    fn openings(&self) -> Option<Section> {
        /// An opening is stock if this share of the texts have it.
        const LEAST_SHARE: f64 = 0.002;
        let texts = self.dataset.texts;
        let openings: Vec<(String, usize)> = texts.par_iter().map(|text| opening(text)).zip(0..texts.len()).collect();
        let counted = openings
            .into_iter()
            .into_grouping_map()
            .fold((0, usize::MAX), |(all, first), _, row| (all + 1, first.min(row)));
        let least = 3.max((LEAST_SHARE * texts.len() as f64) as usize);
        let stock = counted.into_iter().filter(|(opening, (all, _))| *all >= least && !opening.is_empty());
        let row = |(opening, (all, first)): (String, (usize, usize))| {
            let (texts, share) = (HumanCount(all as u64), share_of(all, texts.len()));
            cells!["opening" => opening, "for example" => self.excerpt(first), "texts" => texts, "share" => share]
        };
        let rows = stock.sorted_by_key(|&(_, (all, first))| (Reverse(all), first)).take(MOST_LISTED).map(row);
        let table = TextTable::new("The commonest first three words", "", 2, rows);
        (!table.rows.is_empty()).then(|| Section { tables: vec![table], ..Section::titled("Stock openings") })
    }

    fn outliers(&self, rows: &[usize], sampled: Option<&str>) -> Result<Option<Section>> {
        let rows = self.dataset.without_copies(rows);
        let found = outliers::find(self.dataset, &rows)?;
        let about = format!(
            "Of the distinct texts, {} are unlike the rest. They may be junk, or only rare. `divlab select --n` passes them over.",
            share_of(found.len(), rows.len())
        );
        let listed = found
            .iter()
            .take(MOST_LISTED)
            .map(|&(row, oddity)| cells!["text" => self.excerpt(row), "why" => oddity.name()]);
        Ok((!found.is_empty()).then(|| Section {
            paragraphs: vec![[&*about].into_iter().chain(sampled).join(" ")],
            tables: vec![TextTable::new("The oddest", "", 2, listed)],
            ..Section::titled("Outliers")
        }))
    }

    pub fn excerpt(&self, row: usize) -> String {
        excerpt(self.dataset.texts[row], EXCERPT_CHARS)
    }
}
