//! From episodes to the files of a run folder, and to what is printed of them.

use std::path::PathBuf;

use serde_json::{Map, json};

use super::methods;
use crate::analysis::contrasts::Contrasts;
use crate::analysis::overview::Overview;
use crate::analysis::report::{self, Report};
use crate::analysis::scores::Scorer;
use crate::analysis::tables::{self, By};
use crate::analysis::{Encoder, Scope, caveats, figures, summary, verdict};
use crate::commands::shortfall;
use crate::config::{Config, Source};
use crate::episode::{Ending, Episode};
use crate::error::Result;
use crate::folder::{self, RunFolder, remove, replace_with};
use crate::generate::{Accounts, Judged, Tally, rows};
use crate::measure::Measure;
use crate::terminal::{self, count};

pub fn write_answers(folder: &RunFolder, episodes: &[Episode]) -> Result<()> {
    rows::write_perspectives(&folder.perspectives(), episodes)?;
    if rows::write_answers(&folder.answers(), episodes)? {
        // Scores of other answers must not stand beside these.
        folder.analysis_files().try_for_each(|path| remove(&path))?;
        figures::write(&folder.figures(), &[])?;
    }
    Ok(())
}

/// `encoders` have embedded `episodes`. Returns the main files.
pub fn write_analysis(
    config: &Config,
    folder: &RunFolder,
    episodes: &[Episode],
    judged: &Judged,
    accounts: &Accounts,
    encoders: &[Encoder],
) -> Result<Vec<PathBuf>> {
    let file = |name: &str| folder.path().join(name);
    let judge_has_changed = match &config.judge {
        Some(judge) => rows::write_ratings(&folder.ratings(), &judge.speaker.name, &judged.ratings)?,
        None => remove(&folder.ratings()).map(|()| true)?,
    };
    if judge_has_changed {
        remove(&folder.agreement())?;
    }

    let questions: Vec<(&str, &str)> =
        config.study.shuffled_questions().iter().map(|question| (&*question.id, &*question.text)).collect();
    let of_judge = config.judge.iter().flat_map(|_| Measure::OF_JUDGE);
    let scorer = Scorer {
        encoders,
        questions: questions.iter().copied().collect(),
        ratings: judged.ratings.iter().map(|(item, rating)| (item.id(), *rating)).collect(),
        measures: Measure::ALWAYS
            .into_iter()
            .chain(config.setup.scoring.measures.iter().copied())
            .chain(of_judge)
            .chain([Measure::TitleShare])
            .collect(),
    };
    let scores = scorer.score(episodes)?;
    let points = summary::of_scores(episodes, &scores);
    let contrasts = Contrasts::of(&scores, config.setup.scoring.difference);
    let verdicts = verdict::all(&contrasts, episodes, config.study.rounds);
    tables::write_scores(&folder.scores(), &scores)?;
    tables::write_summary(&folder.summary(), &points, &scores.measures)?;
    tables::write_contrasts(&file(folder::CONTRASTS), &contrasts.main, None)?;
    tables::write_contrasts(&file(folder::CONTRASTS_BY_CATEGORY), &contrasts.by_category, Some(By::Category))?;
    tables::write_contrasts(&file(folder::CONTRASTS_BY_MEASURE), &contrasts.by_measure, Some(By::Measure))?;
    tables::write_verdicts(&file(folder::VERDICTS), &verdicts)?;
    write_versions(config, folder, accounts, encoders)?;

    let overview = Overview::of(&points, &contrasts);
    let main = overview.main_table();
    replace_with(&file(folder::LATEX), main.as_latex())?;
    replace_with(&file(folder::MARKDOWN), main.as_markdown())?;
    let answers: Vec<&str> = episodes.iter().flat_map(Episode::answers).collect();
    let mut caveats = caveats::all(&overview.last, episodes);
    caveats.extend(encoders.iter().flat_map(|encoder| encoder.doubts(&answers, "answer")).map(|doubt| doubt + "."));
    Report {
        name: config.setup.name.clone(),
        verdicts: verdicts.iter().map(report::describe).collect(),
        warnings: caveats.iter().cloned().chain(already_said(episodes, judged, accounts)).collect(),
        main: main.clone(),
        contrasts: overview.contrast_tables(),
        checks: overview.checks(&scores.measures, episodes),
        cost: methods::cost(&accounts.ledger),
        method: methods::paragraphs(config, encoders, judged),
        settings: methods::settings(config, accounts, encoders),
        departures: methods::departures(config),
        explorer: report::explorer(episodes, &questions, &encoders[0])?,
    }
    .store(folder)?;
    // Made from the files, exactly as `divlab figures` will make them.
    let drawings = figures::write(&folder.figures(), &tables::read_summary(&folder.summary())?)?;
    let report = report::write(folder, &drawings)?;

    if main.rows.is_empty() {
        terminal::warn("no question has a whole round in every condition yet, so there is nothing to plot");
    } else {
        terminal::print(format!(
            "{}\n\n± and [ ] are 95% intervals. Repeats are answers that copy an earlier one.",
            main.for_terminal()
        ));
    }
    if !verdicts.is_empty() {
        terminal::print("\nIs single > sequential > parallel, as in the paper?");
    }
    for verdict in verdicts.iter().filter(|verdict| verdict.scope == Scope::Cumulative) {
        terminal::print(format!("  {}, k = {}: {} ({})", verdict.model, verdict.k, verdict.outcome, verdict.grounds()));
    }
    if !caveats.is_empty() {
        terminal::note(format!("\n{}", caveats.join("\n")));
    }
    Ok([folder.scores(), folder.summary(), file(folder::CONTRASTS), folder.figures()]
        .into_iter()
        .chain(report)
        .collect())
}

/// The warnings that the terminal gets elsewhere, as sentences for the report.
fn already_said(episodes: &[Episode], judged: &Judged, accounts: &Accounts) -> impl Iterator<Item = String> {
    let unfinished = episodes.iter().filter(|episode| episode.cut_short == Some(Ending::Unanswered)).count();
    let unfinished = (unfinished > 0)
        .then(|| format!("the run is unfinished: {unfinished} of {} lack rounds", count(episodes.len(), "episode")));
    let left_out =
        accounts.ledger.left_out().map(|left_out| format!("the journal holds more than is reported here: {left_out}"));
    let warnings = (unfinished.into_iter())
        .chain(shortfall::failures(episodes).into_iter().map(|line| format!("failures of {}", line.trim())))
        .chain(shortfall::not_supplied(episodes))
        .chain(judged.shortfall.iter().cloned())
        .chain(accounts.suspicions.raised.iter().cloned())
        .chain(Tally::sum(accounts.ledger.groups.values()).doubt())
        .chain(left_out);
    warnings.map(|mut warning| {
        warning.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        warning + "."
    })
}

fn write_versions(config: &Config, folder: &RunFolder, accounts: &Accounts, encoders: &[Encoder]) -> Result<()> {
    let models = config.setup.models.iter().map(|model| {
        let name = &model.speaker.name;
        let version = match &model.source {
            Source::Local { revision, .. } => json!({"model": model.speaker.model, "revision": revision}),
            Source::Server { .. } => {
                json!({"model": model.speaker.model, "served_as": accounts.suspicions.served_as(name)})
            }
        };
        (name.clone(), version)
    });
    let embedders = encoders.iter().map(|Encoder { label, revision, .. }| match revision {
        Some(revision) => (label.clone(), json!({"revision": revision})),
        None => (label.clone(), json!({"served_as": accounts.suspicions.served_as(label)})),
    });
    let versions = json!({"divlab": env!("CARGO_PKG_VERSION"), "models": Map::from_iter(models), "embedders": Map::from_iter(embedders)});
    replace_with(&folder.versions(), format!("{versions:#}\n")).map(drop)
}
