//! A comparison for people: its tables and its figure.

use std::path::Path;

use itertools::Itertools;

use super::comparison::{Design, Facet};
use super::contrast::{Contrast, gaps};
use super::figures::forest::{Forest, ForestPanel, ForestRow};
use super::findings::{Finding, FindingKind};
use super::levels::Mean;
use super::measures::Measure;
use super::text_table::{TextTable, cells};
use crate::error::Result;
use crate::files::create_with;
use crate::text::{number, p_value};

/// Goes wherever an interval stands beside an adjusted p.
pub const INTERVAL_AND_P: &str = "An interval is for one difference alone, while p allows for the other tests, so an interval can exclude 0 while p is above 0.05.";

pub type Cells = Vec<(String, String)>;

/// A row of a table of differences.
pub struct Difference<'r> {
    /// The texts that tell it from the other rows.
    pub labels: Cells,
    pub contrast: &'r Contrast<'r>,
    pub decimals: usize,
    /// Whether its own two means must be shown, since those of the levels rest on other units.
    pub shows_means: bool,
}

/// What a table of differences has beside each difference and its p.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    /// How many of these there are, such as "question".
    Units(&'a str),
    Tally,
    /// The effect size, the rank test, the difference at equal length, and how many of these units are needed.
    Statistics(&'a str),
}

pub fn differences<'r>(
    (title, note): (&str, &str),
    details: &[Detail],
    rows: impl IntoIterator<Item = Difference<'r>>,
) -> TextTable {
    let rows = rows.into_iter().collect_vec();
    let text_columns = rows.first().map_or(0, |row| row.labels.len()) + 1;
    let row = |Difference { labels: mut row, contrast, decimals, shows_means }| {
        let Contrast { test, p_holm, tally, adjusted, pairs_needed, means, .. } = contrast;
        let means = shows_means.then(|| means.map(|mean| number(Some(mean), decimals)).join(" − "));
        row.extend(cells![
            "a − b" => contrast.label(),
            "means where both have scores" => means.unwrap_or_default(),
            "difference" => test.difference.signed(decimals),
            "p" => p_value(*p_holm),
        ]);
        let tallied = |index: usize| tally.map(|tally| tally[index].to_string()).unwrap_or_default();
        row.extend(details.iter().flat_map(|detail| match detail {
            Detail::Units(noun) => cells![format!("{noun}s") => test.pairs],
            Detail::Tally => cells!["a wins" => tallied(0), "ties" => tallied(1), "a loses" => tallied(2)],
            Detail::Statistics(noun) => cells![
                "d" => number(test.effect_size(), 2),
                "p (rank)" => p_value(test.p_wilcoxon),
                "at equal length" => adjusted.map(|adjusted| adjusted.signed(decimals)).unwrap_or_default(),
                format!("{noun}s needed") => number(pairs_needed.map(|needed| needed as f64), 0),
            ],
        }));
        row
    };
    TextTable::new(title, note, text_columns, rows.into_iter().map(row))
}

pub fn higher_by(measure: Measure) -> String {
    if measure.definition().counts_texts { "more varied".to_owned() } else { format!("higher in {measure}") }
}

/// The means and the differences of one facet. `method` ends the note on the means.
pub fn tables(facet: &Facet, design: &Design, method: &str) -> [TextTable; 2] {
    let Design { measure, paired_by, level_noun, unit_noun, .. } = *design;
    let words = facet.means_of(Measure::Words, design);
    let mean = |mean: &Mean| {
        cells![
            level_noun => mean.level,
            "mean" => mean.estimate().plus_minus(),
            format!("{unit_noun}s") => mean.units.len(),
            "words" => number(words.iter().find(|(level, _)| *level == mean.level).map(|it| it.1), 1),
        ]
    };
    let meaning =
        measure.definition().counts_texts.then_some("The score is the effective number of distinct texts in a set. ");
    let note = format!("{}± is half a 95% t interval over {unit_noun}s.{method}", meaning.unwrap_or_default());
    let means = TextTable::new(&measure.title(), &note, 1, facet.means.iter().map(mean));

    let test = paired_by.map_or("Welch's t-test".to_owned(), |column| format!("t-test, paired by {column}"));
    let adjusted = if facet.contrasts.len() > 1 {
        format!(", adjusted by Holm's method. {INTERVAL_AND_P}")
    } else {
        ".".to_owned()
    };
    let note = format!(
        "A positive difference means that a is {}; [ ] is its 95% interval. p is from a two-sided {test}{adjusted}",
        higher_by(measure)
    );
    let shows_means = facet.contrasts.iter().any(|contrast| contrast.has_own_units(&facet.means));
    let decimals = measure.definition().format.decimals().max(2);
    let rows =
        facet.contrasts.iter().map(|contrast| Difference { labels: Vec::new(), contrast, decimals, shows_means });
    [means, differences(("Differences", &note), &[Detail::Tally], rows)]
}

pub fn forest(facet: &Facet, design: &Design) -> Forest {
    let means = facet.means.iter().map(|mean| ForestRow::mean_of(mean.level.to_owned(), mean.values()));
    let difference = |it: &Contrast| {
        let levels = facet.level(it.a).zip(facet.level(it.b)).filter(|_| design.paired_by.is_some());
        let values = levels.map(|(a, b)| gaps(a, b)).unwrap_or_default();
        ForestRow { values, ..ForestRow::of(it.label(), it.test.difference) }
    };
    let (axis, dot) = design.paired_by.map_or(("Difference", design.unit_noun), |column| ("Paired difference", column));
    let panels = vec![
        ForestPanel::of_means(design.measure.title(), means.collect()),
        ForestPanel::of_differences(axis.to_owned(), facet.contrasts.iter().map(difference).collect()),
    ];
    Forest::new(panels, format!("Means with 95% t intervals. A dot is one {dot}; at most 300 are drawn."))
}

/// Writes `table.md` and `table.tex`. They go into papers without the report, so the `opening` and the `findings`
/// go with them.
pub fn write_for_papers(draft: &Path, opening: &[String], tables: &[TextTable], findings: &[Finding]) -> Result<()> {
    let messages = findings.iter().map(|finding| finding.message.as_str()).collect_vec();
    let parts =
        opening.iter().map(|it| TextTable::markdown_paragraph(it)).chain(tables.iter().map(TextTable::as_markdown));
    let markdown = parts.format("\n").to_string() + &TextTable::markdown_list(&messages);
    create_with(&draft.join("table.md"), markdown)?;
    let mut tables = tables.to_vec();
    if let Some(last) = tables.last_mut() {
        let unmatched = findings.iter().filter(|finding| finding.kind == FindingKind::Unmatched);
        last.note.extend(unmatched.map(|finding| format!(" {}", finding.message.replace('`', ""))));
    }
    create_with(
        &draft.join("table.tex"),
        tables.iter().map(TextTable::as_latex).join("\n") + &TextTable::latex_comments(&messages),
    )
}
