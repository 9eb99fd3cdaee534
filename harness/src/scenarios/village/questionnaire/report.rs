//! The tables, the paper's two figures and the report of a questionnaire.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::comparison::{self, Pair};
use super::ratings::{Comment, Occasion, Ratings, day_label};
use super::scales::SCALES;
use crate::analysis::figures::Chart;
use crate::analysis::figures::forest::{Bracket, Forest, ForestPanel, ForestRow};
use crate::analysis::figures::grouped::{Grouped, GroupedPanel};
use crate::analysis::report::{Line, Report, Section, Transcript};
use crate::analysis::stats::{ALPHA, Estimate};
use crate::analysis::{Frame, TextTable, cells};
use crate::error::Result;
use crate::events::Events;
use crate::files::Purpose;
use crate::run::RunFolder;
use crate::text::{capitalised, count, number, p_value};

const TESTS: &str = "tests.csv";
const MEANS: &str = "means.csv";
const OVERALL: &str = "ratings";
const BY_DAY: &str = "ratings-by-day";

/// `sheets` are the files that the ratings come from. Returns the files that were written.
pub fn write(
    out: &Path,
    sheets: &[PathBuf],
    ratings: &Ratings,
    pairs: &[Pair],
    warnings: Vec<String>,
    events: &Events,
) -> Result<Vec<PathBuf>> {
    let draft = RunFolder::new(out).for_other_results(sheets)?.draft(Purpose::Results)?;

    let occasions = ratings.occasions().collect_vec();
    comparison::csv(pairs).write(&draft.path().join(TESTS))?;
    write_means(&draft.path().join(MEANS), &occasions)?;
    let about = "Each person counts once: over all days, by their mean. Kruskal–Wallis's test compares the systems on \
        each scale and day. Where it is significant, Dunn's tests follow, with Bonferroni's adjustment over the pairs. \
        Nothing adjusts for testing several scales and days.";
    let mut sections = vec![Section {
        paragraphs: vec![about.to_owned()],
        figure: Some((OVERALL.to_owned(), overall(&occasions, pairs))),
        charts: vec![(BY_DAY.to_owned(), Chart::Grouped(by_day(&occasions)))],
        tables: vec![tests_table(pairs)],
        ..Section::titled("Ratings")
    }];
    if !ratings.comments.is_empty() {
        sections.push(Section { transcripts: comments(&ratings.comments), ..Section::titled("Comments") });
    }
    let report = Report {
        name: "Questionnaire".to_owned(),
        summary: format!("People's ratings of {}.", count(systems(&occasions).len(), "system")),
        opening: vec![differences(pairs)],
        warnings: warnings.into_iter().map(|warning| capitalised(warning) + ".").collect(),
        sections,
        is_flat: true,
    };
    report.write(draft.path(), draft.path(), events)?;
    Ok(draft.replace()?.in_brief().iter().map(|name| out.join(name)).collect())
}

fn systems<'a>(occasions: &[Occasion<'a>]) -> Vec<&'a str> {
    occasions.iter().flat_map(|occasion| &occasion.systems).map(|(name, _)| *name).sorted().dedup().collect()
}

/// A rating has few values, so a few people may well agree. An interval of no width would claim certainty.
fn estimate(values: &[f64]) -> Estimate {
    let mut estimate = Estimate::of_mean(values);
    estimate.interval.take_if(|_| values.iter().all_equal());
    estimate
}

fn write_means(path: &Path, occasions: &[Occasion]) -> Result<()> {
    let rows = occasions.iter().flat_map(|it| it.systems.iter().map(move |system| (it, system))).collect_vec();
    Frame::of(&rows)
        .text("scale", |(occasion, _)| SCALES[occasion.scale].name)
        .text("day", |(occasion, _)| day_label(occasion.day))
        .text("system", |(_, (name, _))| name)
        .integer("n", |(_, (_, values))| values.len() as u64)
        .estimate("mean", "", |(_, (_, values))| Some(estimate(values)))
        .write(path)
}

fn differences(pairs: &[Pair]) -> String {
    let clear = pairs.iter().filter(|pair| pair.day.is_none() && pair.p_dunn.is_some_and(|p| p < ALPHA));
    let difference = |Pair { scale, systems: [a, b], p_dunn, .. }: &Pair| {
        format!("`{}` ({:.2}) and `{}` ({:.2}) on `{scale}`, p {}", a.0, a.2, b.0, b.2, p_value(*p_dunn))
    };
    match clear.map(difference).join("; ") {
        list if list.is_empty() => "Over all days, no two systems differ significantly on any scale.".to_owned(),
        list => format!("Over all days, these differ significantly: {list}."),
    }
}

/// As the paper's Figure 5, but for every scale, so that no one picks those to show.
fn overall(occasions: &[Occasion], pairs: &[Pair]) -> Forest {
    let panel = |Occasion { scale, systems, .. }: &Occasion| {
        let scale = &SCALES[*scale];
        let pairs = pairs.iter().filter(|pair| pair.scale == scale.name && pair.day.is_none()).collect_vec();
        let p = pairs.first().and_then(|pair| pair.p);
        let test = p.map(|p| format!("; Kruskal–Wallis p: {}", p_value(Some(p)))).unwrap_or_default();
        let row = |(name, values): &(&str, Vec<f64>)| ForestRow {
            label: name.to_string(),
            estimate: estimate(values),
            values: values.clone(),
        };
        let axis = format!("{} (1 to {}){test}", scale.name, scale.highest);
        let bracket = |pair: &&Pair| {
            let [a, b] = pair.systems.map(|(name, ..)| systems.iter().position(|(own, _)| *own == name));
            Some(Bracket { rows: [a?, b?], label: p_value(Some(pair.p_dunn.filter(|&p| p < ALPHA)?)) })
        };
        ForestPanel {
            range: Some((1.0, scale.highest)),
            brackets: pairs.iter().filter_map(bracket).collect(),
            ..ForestPanel::of_means(axis, systems.iter().map(row).collect())
        }
    };
    let panels = occasions.iter().filter(|occasion| occasion.day.is_none()).map(panel).collect();
    let caption = "Means with 95% t intervals. A dot is one participant. A bracket has a significant p of Dunn's test.";
    Forest::new(panels, caption.to_owned())
}

/// As the paper's Figure 6.
fn by_day(occasions: &[Occasion]) -> Grouped {
    let systems = systems(occasions);
    let days =
        occasions.iter().filter_map(|occasion| occasion.day).sorted().dedup().map(Some).chain([None]).collect_vec();
    let at = |scale: usize, day: Option<usize>, system: &str| {
        let occasion = occasions.iter().find(|occasion| occasion.scale == scale && occasion.day == day)?;
        occasion.systems.iter().find(|(name, _)| *name == system).map(|(_, values)| estimate(values))
    };
    let panel = |scale: usize| GroupedPanel {
        title: SCALES[scale].name.to_owned(),
        range: Some((1.0, SCALES[scale].highest)),
        estimates: systems.iter().map(|system| days.iter().map(|&day| at(scale, day, system)).collect()).collect(),
    };
    Grouped {
        series: systems.iter().map(ToString::to_string).collect(),
        groups: days.iter().map(|day| day.map_or("all".to_owned(), |day| format!("day {day}"))).collect(),
        panels: (0..SCALES.len()).map(panel).collect(),
        caption: "Mean ratings by day and over all days, with 95% t intervals, which are cut off at a scale's ends."
            .to_owned(),
    }
}

fn tests_table(pairs: &[Pair]) -> TextTable {
    let row = |Pair { scale, day, systems: [a, b], p, p_dunn, .. }: &Pair| {
        cells![
            "scale" => scale,
            "day" => day_label(*day),
            "systems" => format!("{}, {}", a.0, b.0),
            "means" => format!("{}, {}", number(Some(a.2), 2), number(Some(b.2), 2)),
            "p (Kruskal–Wallis)" => p_value(*p),
            "p (Dunn)" => p_value(*p_dunn),
        ]
    };
    let overall = pairs.iter().filter(|pair| pair.day.is_none());
    TextTable::new("Tests over all days", "Each day's tests are in tests.csv.", 3, overall.map(row))
}

/// By system.
fn comments(comments: &[Comment]) -> Vec<Transcript> {
    let line = |Comment { participant, day, text, .. }: &Comment| Line::Speech {
        speaker: day.map_or(participant.clone(), |day| format!("{participant}, day {day}")),
        text: text.clone(),
        flags: Vec::new(),
    };
    let by_system = comments.iter().into_group_map_by(|comment| &comment.system).into_iter();
    let transcript = |(system, own): (&String, Vec<&Comment>)| Transcript {
        title: system.clone(),
        lines: own.into_iter().map(line).collect(),
    };
    by_system.sorted_by_key(|(system, _)| *system).map(transcript).collect()
}
