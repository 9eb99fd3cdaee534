//! From stories to the files of a run folder, and to what is printed of them.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::json;

use crate::analysis::Encoder;
use crate::analysis::report::scenario::{Page, Section, Transcript};
use crate::analysis::roleplay::{Comparison, Stories, games};
use crate::commands::experiment::methods;
use crate::config::roleplay::{Config, Plan};
use crate::error::Result;
use crate::folder::{REPORT, REPORT_DATA, RunFolder, remove, replace};
use crate::generate::Accounts;
use crate::terminal;

const FIGURE: &str = "measures";
const MEASURES: &str = "measures.csv";
const CONTRASTS: &str = "contrasts.csv";
const MOST_TRANSCRIPTS: usize = 60;

/// With fewer pairs, only a very large difference can show.
const FEW_PAIRS: usize = 10;

/// All that needs no embedder. What follows from other stories is removed.
pub fn write_stories(folder: &RunFolder, stories: &Stories) -> Result<Vec<PathBuf>> {
    let file = |name: &str| folder.path().join(name);
    let figures = ["svg", "png"].map(|end| folder.figures().join(format!("{FIGURE}.{end}")));
    [MEASURES, CONTRASTS, REPORT, REPORT_DATA]
        .map(file)
        .into_iter()
        .chain(figures)
        .try_for_each(|path| remove(&path))?;

    let said = file("utterances.jsonl");
    replace(&said, |file| {
        for story in stories.all().iter().filter(|story| story.stop.is_none()) {
            for (turn, (speaker, text)) in (1..).zip(story.speeches()) {
                writeln!(
                    file,
                    "{}",
                    json!({"story": story.name, "condition": story.condition, "turn": turn, "speaker": speaker, "text": text})
                )?;
            }
        }
        Ok(())
    })?;
    match stories {
        Stories::Games(all) => games::write(&file("games.csv"), all)?,
        Stories::Lives(lives) => drop(replace(&file("memories.jsonl"), |file| {
            for life in lives {
                for (resident, memories) in &life.memories {
                    for (index, memory) in memories.iter().enumerate() {
                        let row = json!({"story": life.name(), "condition": life.condition, "resident": resident, "index": index, "memory": memory});
                        writeln!(file, "{row}")?;
                    }
                }
            }
            Ok(())
        })?),
    }
    Ok(vec![said])
}

/// `encoders` have embedded the stories' texts.
pub fn write_findings(
    config: &Config,
    folder: &RunFolder,
    stories: &Stories,
    encoders: &[Encoder],
    lacks: Vec<String>,
    accounts: &Accounts,
) -> Result<Vec<PathBuf>> {
    let compare = |encoder: &Encoder| Ok(Comparison::of(&encoder.label, stories.observe(encoder, config.set_size)?));
    let comparisons = encoders.iter().map(compare).collect::<Result<Vec<_>>>()?;
    let mut written = [MEASURES, CONTRASTS].map(|name| folder.path().join(name)).to_vec();
    Comparison::write(&comparisons, &written[0], &written[1])?;

    let mut caveats: Vec<String> =
        encoders.iter().flat_map(|encoder| encoder.doubts(&stories.texts(), "text")).collect();
    if comparisons.iter().any(|comparison| comparison.fewest_pairs().is_some_and(|pairs| pairs < FEW_PAIRS)) {
        caveats.push(format!(
            "Some contrasts rest on fewer than {FEW_PAIRS} pairs, so the order of the conditions may well be chance."
        ));
    }
    caveats.extend(copying(stories));
    let mut tables: Vec<_> =
        comparisons.iter().flat_map(|comparison| [comparison.means(), comparison.contrasts()]).collect();
    if let (Stories::Games(all), Plan::Trpg(plan)) = (stories, &config.plan) {
        tables.insert(0, games::table(all, &plan.conditions));
        caveats.extend(plan.rules.steer.then(|| {
            "With `steer`, code brings on the NPCs and the checks and makes each review a correction, so those counts say nothing of the model.".to_owned()
        }));
    }
    tables.iter().filter(|table| !table.rows.is_empty()).for_each(|table| terminal::print(table.for_terminal() + "\n"));
    caveats.iter().for_each(terminal::note);
    tables.extend(comparisons.iter().map(Comparison::over_time));

    let all = stories.all();
    let transcripts: Vec<_> = all
        .iter()
        .take(MOST_TRANSCRIPTS)
        .map(|story| Transcript { title: story.title(), lines: story.lines.to_vec() })
        .collect();
    let shown =
        format!("{} of {}, with what was hidden from the user, who was a model too.", transcripts.len(), all.len());
    let mut settings = Vec::from_iter(methods::models_and_embedders(&config.setup, accounts, encoders));
    settings.push(methods::cost(&accounts.ledger));
    let version =
        format!("This is divlab {}; every setting is in the run folder, under inputs.", env!("CARGO_PKG_VERSION"));
    let sections = vec![
        Section {
            title: "Measures",
            paragraphs: vec![stories.method(config.set_size)],
            figure: comparisons.first().and_then(Comparison::figure).map(|figure| (FIGURE, figure)),
            tables,
            ..Section::default()
        },
        Section { title: "Transcripts", paragraphs: vec![shown], transcripts, ..Section::default() },
        Section { title: "Settings and cost", paragraphs: vec![version], tables: settings, ..Section::default() },
    ];
    let warnings = caveats.into_iter().chain(lacks).chain(accounts.suspicions.raised.iter().cloned()).collect();
    written.extend(
        Page { name: config.setup.name.clone(), summary: format!("{}.", stories.summary()), warnings, sections }
            .write(folder)?,
    );
    Ok(written)
}

/// A model that is too small for its part passes the same sentences round.
fn copying(stories: &Stories) -> Option<String> {
    let (mut said, mut copies) = (0, 0);
    for story in stories.all().iter().filter(|story| story.stop.is_none()) {
        let mut earlier = HashSet::new();
        said += story.speeches().count();
        copies += story.speeches().filter(|(_, text)| !earlier.insert(*text)).count();
    }
    (copies * 10 > said).then(|| {
        format!("{copies} of {said} utterances copy an earlier one of their story, so the measures largely reflect copying. Read the transcripts.")
    })
}
