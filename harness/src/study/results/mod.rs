//! From episodes to the files of a run folder, and to what is said of them.

pub mod agreement;
mod breakdown;
mod caveats;
mod common_trials;
mod contrasts;
mod explorer;
mod frontier;
mod headline;
mod methods;
mod outcome;
mod overview;
mod planned;
pub mod report;
mod rows;
pub mod scores;
mod selected;
pub mod stored_report;
mod summary;
mod sweeps;
mod tables;
#[cfg(test)]
mod test_data;
mod verdict;

use std::path::Path;

pub use agreement::AGREEMENT;
use contrasts::Contrasts;
use headline::Headline;
use itertools::{Itertools, chain};
use report::{Extras, ReportParts};
use scores::Scorer;
use tables::By;

use super::episode::Episode;
use super::played::PlayedStudy;
use crate::analysis::TextTable;
use crate::analysis::figures::curves::{Along, Curves};
use crate::analysis::figures::curves_of;
use crate::analysis::findings::{self, Finding};
use crate::analysis::gate::Evidence;
use crate::analysis::measures::Measure;
use crate::analysis::objections::SECOND_OPINIONS;
use crate::analysis::opening::Opening;
use crate::analysis::points::{SUMMARY, Scope};
use crate::analysis::present;
use crate::analysis::report::why_and_answers;
use crate::analysis::sets::PAPER_CONDITIONS;
use crate::config::Edition;
use crate::error::{Error, Result};
use crate::files::Purpose;
use crate::run::{Analysis, AnalysisInputs, RunFolder};

pub const ANSWERS: &str = "answers.jsonl";
pub const RATINGS: &str = "ratings.jsonl";
const PERSPECTIVES: &str = "perspectives.jsonl";
const SCORES: &str = "scores.csv";
const CONTRASTS: &str = "contrasts.csv";
const CONTRASTS_BY_CATEGORY: &str = "contrasts_by_category.csv";
const CONTRASTS_BY_MEASURE: &str = "contrasts_by_measure.csv";
const PLANNED: &str = "contrasts_planned.csv";
const VERDICTS: &str = "verdicts.csv";

pub fn write_texts(episodes: &[Episode], draft: &Path) -> Result<()> {
    rows::write_perspectives(&draft.join(PERSPECTIVES), episodes)?;
    rows::write_answers(&draft.join(ANSWERS), episodes)
}

pub fn analyse(played: &PlayedStudy, inputs: &AnalysisInputs) -> Result<Analysis> {
    let PlayedStudy { study, episodes, ratings } = played;
    let AnalysisInputs { setup, folder, draft, embedders, lead, of_calls } = *inputs;
    let lead = lead.or(&study.lead);
    write_ratings(played, folder)?;

    let questions = study.grid.shuffled_questions();
    let questions = questions.iter().map(|question| (question.id.as_str(), question.text.as_str())).collect_vec();
    let mut measures = scores::measures(&study.measures, study.judge.is_some());
    let edition = setup.scoring.edition;
    let independent =
        study.grid.conditions.iter().filter(|it| it.plan().is_some_and(|plan| plan.design.draws_independently()));
    let independent =
        independent.map(|condition| condition.name.as_str()).filter(|_| edition != Edition::First).collect_vec();
    measures.extend([Measure::IdeaCoverage, Measure::UnseenIdeas].into_iter().filter(|_| !independent.is_empty()));
    let measure = lead.choose(&mut measures, Measure::Vendi).map_err(Error::Input)?;
    let asked = questions.iter().copied().collect();
    let sorted = breakdown::Sorted::of(episodes, &asked, inputs)?;
    let scorer = Scorer {
        embedders,
        questions: asked,
        ratings,
        ideas: &sorted.ideas,
        measures: &measures,
        edition,
        independent,
    };
    let scores = scorer.score(episodes)?;

    let points = summary::of_scores(episodes, &scores);
    let contrasts = Contrasts::of(&scores, measure, setup.scoring.difference);
    let by = |measure| Headline::of(episodes, &scores, measure, lead.baseline.as_deref()).adjusted_among(&contrasts);
    let headline = by(measure);
    let verdicts = verdict::all(&contrasts, &headline.comparison, episodes, study.grid.rounds);
    let planned = planned::contrasts(&study.file.contrast, &headline, &contrasts);
    tables::write_scores(&draft.join(SCORES), &scores)?;
    tables::write_summary(&draft.join(SUMMARY), &points, &scores.measures)?;
    tables::write_contrasts(&draft.join(CONTRASTS), &contrasts.main, None)?;
    tables::write_contrasts(&draft.join(CONTRASTS_BY_CATEGORY), &contrasts.by_category, Some(By::Category))?;
    tables::write_contrasts(&draft.join(CONTRASTS_BY_MEASURE), &contrasts.by_measure, Some(By::Measure))?;
    tables::write_verdicts(&draft.join(VERDICTS), &verdicts)?;
    if !planned.is_empty() {
        tables::write_contrasts(&draft.join(PLANNED), &planned, (measure != Measure::Vendi).then_some(By::Measure))?;
    }

    let main = overview::main_table(&headline, true);
    let mut findings = findings::of(&headline.comparison);
    findings.extend(caveats::all(&findings, episodes, study.grid.templates.set()));
    let owned = episodes.iter().flat_map(|episode| episode.answers().map(|text| (text, episode.id.condition.as_str())));
    let (answers, conditions): (Vec<_>, Vec<_>) = owned.unzip();
    findings.extend(inputs.embedder_findings(&answers, &conditions, "answer"));
    findings.extend(sorted.warnings.iter().map(Finding::other));
    let largest = scores.rows.iter().map(|row| row.n).max().unwrap_or(0);
    findings.extend(findings::ceiling(largest, embedders[0].vectors(&answers[..1])?.ncols()));
    if main.rows.is_empty() {
        findings.push(Finding::other(match measure.needs_judge() && study.judge.is_some() {
            true => format!(
                "the judge has yet to rate one question in every condition, so there is no {measure} to compare"
            ),
            false => "no question has a whole round in every condition yet, so there is nothing to plot".to_owned(),
        }));
    }
    let all_pairs = Headline::of(episodes, &scores, measure, None).adjusted_among(&contrasts).comparison;
    if study.grid.selector.as_ref() == Some(&embedders[0].name) {
        let second = (embedders.len() > 1).then(|| Headline::by_embedder(episodes, &scores, Measure::Vendi, None, 1));
        let second = second.map(|it| it.adjusted_among(&contrasts)).map(|it| (it.embedder, it.comparison));
        let selecting = study.grid.conditions.iter().filter(|condition| condition.selects());
        findings
            .extend(selecting.map(|it| selected::finding(&it.name, headline.embedder, &all_pairs, second.as_ref())));
    }
    let all_findings = [&findings, of_calls].concat();
    let by_other_measures = &SECOND_OPINIONS.map(|measure| by(measure).comparison);
    let opening = Opening { comparison: &headline.comparison, by_other_measures, findings: &all_findings };
    let costs = frontier::Costs::of(played);
    let mut opening = opening.paragraphs();
    opening[0].extend(costs.sentence(&all_pairs).map(|sentence| format!(" {sentence}")));
    let opening = chain(opening, outcome::sentence(&verdicts)).filter(|_| !main.rows.is_empty()).collect_vec();
    present::write_for_papers(draft, &opening, std::slice::from_ref(&main), &all_findings)?;

    // The files always get each condition's difference from the baseline. The terminal and the report are spared that
    // column where the verdicts or the planned contrasts already show differences.
    let is_only_paper = !verdicts.is_empty() && study.grid.conditions.len() == PAPER_CONDITIONS.len();
    let has_differences = lead.is_chosen() || !is_only_paper && planned.is_empty();
    let pages = explorer::pages(played, &sorted.ideas, &questions);
    let (why, answers) = why_and_answers(&headline.comparison, pages, explorer::SAMPLED, (&embedders[0], edition))?;
    let curves = || curves_of(&points, (Scope::Cumulative, Along::Rounds), headline.embedder, measure);
    let parts = ReportParts {
        verdicts: verdicts.iter().map(Into::into).collect(),
        extras: Extras {
            gaps: Some(outcome::gaps(&verdicts)),
            planned: planned::section(&planned),
            differences: planned::differences(&headline),
            curves: (measure != Measure::Vendi).then(|| Curves { title: measure.title(), ..curves() }),
            frontier: costs.section(&headline),
            sweeps: sweeps::section(&headline, &study.grid, setup),
            why,
            ideas: Some(sorted.section(episodes, inputs)?),
            cautions: caveats::of_judge(played),
            prompts: methods::prompts(study),
        },
        main: overview::main_table(&headline, has_differences),
        contrasts: overview::contrast_tables(&headline, &contrasts),
        checks: overview::checks(&headline, &scores.measures, episodes),
        method: methods::paragraphs(played, setup, &embedders[0]),
        settings: vec![methods::conditions(&study.grid)],
        departures: methods::departures(study, setup),
        answers,
    };
    Ok(Analysis {
        summary: report::SUMMARY.to_owned(),
        opening,
        findings,
        printed: for_terminal(&parts),
        sections: parts.into_sections(folder)?,
        evidence: Evidence::of(&headline.comparison),
        written: [SCORES, SUMMARY, CONTRASTS].map(|name| folder.file(name)).to_vec(),
    })
}

fn write_ratings(PlayedStudy { study, episodes, ratings }: &PlayedStudy, folder: &RunFolder) -> Result<()> {
    let output = folder.output();
    let draft = output.draft(Purpose::Ratings)?;
    if let Some(judge) = &study.judge {
        let items = judge.items(&study.grid, episodes);
        rows::write_ratings(&draft.path().join(RATINGS), &judge.speaker.name, &items, ratings)?;
    }
    // People's agreement was with the earlier ratings.
    if draft.replace()?.has_changed { output.remove(Purpose::Agreement, |_| true) } else { Ok(()) }
}

fn for_terminal(ReportParts { extras, verdicts, main, .. }: &ReportParts) -> Vec<String> {
    let grid = outcome::grid(verdicts);
    let planned = extras.planned.iter().flat_map(|section| &section.tables);
    let tables = chain!(planned, [main], &grid, &extras.gaps).filter(|table| !table.rows.is_empty());
    tables.map(TextTable::with_note_for_terminal).collect()
}
