//! The sections of the study's report.

use itertools::{Itertools, chain};

use super::agreement::{self, AGREEMENT};
use super::outcome::{self, VerdictText};
use crate::analysis::TextTable;
use crate::analysis::figures::curves::Curves;
use crate::analysis::figures::forest::Forest;
use crate::analysis::points::Scope;
use crate::analysis::report::{METHOD, Section, Titled, Transcript, VerdictLine};
use crate::error::Result;
use crate::files::Purpose;
use crate::run::RunFolder;

pub const SUMMARY: &str = "Do several agents give more varied answers than one agent with the same prompts?";
const CHECKS: &str = "Checks";

/// What the sections are made of.
pub struct ReportParts {
    pub verdicts: Vec<VerdictText>,
    pub main: TextTable,
    pub contrasts: Vec<TextTable>,
    pub checks: TextTable,
    /// Paragraphs.
    pub method: Vec<String>,
    pub settings: Vec<TextTable>,
    pub departures: Vec<String>,
    pub answers: Section,
    pub extras: Extras,
}

/// What a report of the first release lacks.
#[derive(Default)]
pub struct Extras {
    pub gaps: Option<TextTable>,
    pub planned: Option<Section>,
    /// The main figure, if there are too many conditions for curves.
    pub differences: Option<Forest>,
    /// Those of the headline measure, unless that is the Vendi Score, whose curves every run has.
    pub curves: Option<Curves>,
    pub frontier: Option<Section>,
    pub sweeps: Option<Section>,
    pub why: Option<Section>,
    pub ideas: Option<Section>,
    /// If there is a judge, the last is on its agreement.
    pub cautions: Vec<String>,
    pub prompts: Vec<Transcript>,
}

impl ReportParts {
    pub fn into_sections(self, folder: &RunFolder) -> Result<Vec<Section>> {
        let Extras { gaps, planned, differences, curves, frontier, sweeps, why, ideas, cautions, prompts } =
            self.extras;
        let result = Section {
            has_curves: true,
            curves: Vec::from_iter(curves.map(|curves| ("headline".to_owned(), curves))),
            figure: differences.map(|forest| ("differences".to_owned(), forest)),
            tables: vec![self.main],
            ..Section::titled("Result")
        };
        let mut contrasts = Section { tables: self.contrasts, is_detail: true, ..Section::titled("Contrasts") };
        if contrasts.tables.is_empty() {
            contrasts.paragraphs.push("No two conditions have a question in common.".to_owned());
        }
        let checks = Section { cautions, tables: vec![self.checks], ..Section::titled(CHECKS) };
        let method = Section {
            paragraphs: self.method,
            tables: self.settings,
            transcripts: prompts,
            list: Some(Titled { title: "Departures from the paper".to_owned(), items: self.departures }),
            ..Section::titled(METHOD)
        };
        let order = papers_order(&self.verdicts, gaps);
        let mut sections =
            chain!(planned, [result], frontier, sweeps, why, order, [self.answers, contrasts, checks], ideas, [method])
                .collect_vec();
        show_agreement(&mut sections, folder)?;
        Ok(sections)
    }
}

/// Puts the folder's `agreement.csv`, if it has one, after the first table of checks, in place of an earlier one.
pub fn show_agreement(sections: &mut [Section], folder: &RunFolder) -> Result<()> {
    let path = folder.file(AGREEMENT);
    let has_agreement = path.exists() && !folder.output().names(Purpose::Agreement).is_empty();
    if let Some(checks) = sections.iter_mut().find(|section| section.title == CHECKS).filter(|_| has_agreement) {
        let table = agreement::read(&path)?;
        checks.cautions.pop();
        checks.cautions.push(agreement::caution(Some(&table)));
        checks.tables.truncate(1);
        checks.tables.push(table);
    }
    Ok(())
}

/// There is none unless the order was tested on enough questions.
fn papers_order(verdicts: &[VerdictText], gaps: Option<TextTable>) -> Option<Section> {
    let scopes = [
        (Scope::Cumulative, "The grounds for each verdict"),
        (Scope::Round, "The verdict on each round's own answers"),
    ];
    let list = |(scope, title): (Scope, &str)| {
        let items = verdicts.iter().filter(|verdict| verdict.scope == scope.to_string()).map(|verdict| VerdictLine {
            outcome: verdict.outcome.clone(),
            subject: format!("{}, k\u{a0}=\u{a0}{}", verdict.model, verdict.k),
            grounds: verdict.grounds.clone(),
        });
        Titled { title: title.to_owned(), items: items.collect() }
    };
    Some(Section {
        grid: Some(outcome::grid(verdicts)?),
        verdicts: scopes.map(list).into(),
        tables: Vec::from_iter(gaps),
        ..Section::titled("The paper's order")
    })
}
