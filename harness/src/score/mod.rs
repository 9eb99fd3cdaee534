//! The Vendi Score of texts, or vectors, that were made anywhere.
//!
//! This module says what the sets are. All that is said of them comes from [`analysis`](crate::analysis).

mod breakdown;
mod compare;
mod content;
mod describe;
mod design;
mod doubts;
mod embedding;
mod flags;
mod labels;
mod library;
mod method;
mod mix;
mod noted;
mod pooling;
mod rarefy;
mod report;
mod request;
mod runs;
mod scores;
pub mod select;
mod sets;
mod sorting;
pub mod validate;
mod vectors;

use compare::{Compared, ComparedTables};
use content::Content;
pub use flags::Flags;
use itertools::{Itertools, chain};
use ndarray::Array2;
use noted::Noted;
use request::ScoreRequest;
use scores::SetScores;
use sets::Items;
use sorting::Sorting;
use vectors::ItemVectors;

use crate::analysis::ResultTable;
use crate::analysis::comparison::Comparison;
use crate::analysis::dataset::VectorSource;
use crate::analysis::findings::{self, Finding};
use crate::analysis::gate::Evidence;
use crate::analysis::measures::{Measure, Reads};
use crate::analysis::sets::Role;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::Purpose;
use crate::input::short_name;
use crate::run::RunFolder;
use crate::stop::StopSwitch;

/// All that scoring has found.
pub struct Scored {
    /// A row for each set.
    pub sets: ResultTable,
    pub compared: Option<ComparedTables>,
    pub findings: Vec<Finding>,
    pub evidence: Evidence,
}

pub async fn run(request: &ScoreRequest, stop: &StopSwitch, events: &Events) -> Result<Scored> {
    let ScoreRequest { input, embedding, .. } = request;
    let (is_comparison, speaker) = (input.columns.compare.is_some(), input.columns.speaker.as_deref());
    let mut noted = Noted::new(events);
    let mut content = Content::read(input, &mut noted)?;
    if input.are_runs && input.files.iter().any(|run| RunFolder::new(run).file("ratings.jsonl").is_file()) {
        noted.warn("all answers are scored here, even those that the run's judge rejected, and nonsense scores high");
    }
    let mut items = Items::of(&mut content, input, &mut noted)?;
    if request.mixes {
        mix::add_mixed_sets(&mut items)?;
    }

    // All that speaks against the command shows here, before any text is embedded.
    let (measures, headline) = measures(request, &items, &mut noted)?;
    let design = design::of(request, &items, headline);
    if is_comparison {
        design::check(&design, request, &items, &mut noted)?;
    }
    doubts::note(&design, &items, &mut noted);
    let is_balanced = is_comparison && design::inequality(&design, &items).is_none();
    let mut sorting = || Sorting::check(&items, design::idea_pools(&design, &items), request.granularity, &mut noted);
    // A report shows the ideas that only one side found, where they can be sorted at no cost.
    let shows_ideas = request.out.is_some() && design.paired_by.is_some() && items.vectors.is_none();
    let sorting = match measures.contains(&Measure::Ideas) {
        true => Some(sorting()?),
        false => shows_ideas
            .then(|| sorting().ok())
            .flatten()
            .filter(|it| it.sample_size.is_none() && (it.extra_texts().is_empty() || embedding.is_own())),
    };
    breakdown::check_speakers(&items, speaker)?;
    let folder = request.out.as_ref().map(|out| RunFolder::new(out).for_other_results(&input.files)).transpose()?;
    if let Some((least, most)) = items.unequal_sizes() {
        let advice = if request.rarefy.is_some() {
            "compare vendi_rarefied, not vendi"
        } else {
            "to compare them, add --rarefy"
        };
        noted
            .warn(format!("the sets have from {least} to {most} texts, and a score grows with their number; {advice}"));
    }

    let extras = sorting.as_ref().map_or(&[][..], Sorting::extra_texts);
    let embedder;
    let source = match &items.vectors {
        Some(ready) => VectorSource::Ready(ready),
        None => {
            let texts = (&items.to_embed()[..], extras);
            embedder = embedding.embed(request.embedder.as_deref(), texts, stop, events).await?;
            embedder.warnings(&items.texts, &items.owners(), "text").into_iter().for_each(|it| noted.warn(it));
            VectorSource::Embedder(&embedder)
        }
    };
    let vectors = ItemVectors::new(&items, source);
    let checks = chain(is_comparison.then_some(Measure::RepeatShare), is_balanced.then_some(Measure::OpeningShare));
    let scores = SetScores::of(vectors, &chain(measures.clone(), checks).collect_vec(), sorting.as_ref())?;
    scores.remarks(vectors, &mut noted)?;
    if request.lead.headline.is_some() && scores.values.iter().all(|values| values.get(headline).is_none()) {
        return Err(Error::Input(format!(
            "--headline: `divlab score` has no value of `{headline}` for any set; the measures that need rounds, calls or \
             a judge come only from `divlab experiment`, which takes --offline"
        )));
    }

    let comparison = Comparison::of(design, [(None, scores.sets())]);
    let compared = is_comparison.then(|| {
        findings::of(&comparison).into_iter().for_each(|finding| noted.add(finding));
        let by_other_measures =
            other_measures(&measures, headline, is_balanced, &mut noted).map(|it| comparison.by(it));
        let by_other_measures = by_other_measures.collect();
        Compared { scores: &scores, headline: &comparison, by_other_measures, findings: noted.findings.clone() }
    });
    let scored = Scored {
        sets: scores.table(&measures)?,
        compared: compared.as_ref().map(Compared::tables).transpose()?,
        findings: noted.findings,
        evidence: Evidence::of(&comparison),
    };
    let Some(folder) = folder else { return Ok(scored) };

    let draft = folder.draft(Purpose::Results)?;
    scored.sets.write(&draft.path().join(report::SCORES))?;
    // With no ideas to share, each set is a pool of its own.
    let pool = sorting.map_or(&Role::ALL[..], |sorting| sorting.roles);
    let breakdown = breakdown::write(vectors, &scores, speaker, pool, design.unit_noun, draft.path())?;
    let report = match compared.zip(scored.compared.as_ref()) {
        Some((compared, tables)) => {
            if request.prints_summary {
                events.note(format!("\n{}\n", tables.for_terminal));
            }
            report::write_tables(&compared, tables, draft.path())?;
            report::of_comparison(&compared, vectors, breakdown)?
        }
        None => {
            let name = input.files.iter().map(|file| short_name(file)).join(", ");
            let described = describe::write(vectors, &scores, &breakdown.growth, draft.path(), (stop, events))?;
            report::of_sets(name, &comparison, described, breakdown, &scored.findings)
        }
    };
    report.write(draft.path(), draft.path(), events)?;
    events.note(format!("Written: {} ({})", folder.path().display(), draft.replace()?.in_brief().join(", ")));
    Ok(scored)
}

/// The unit vectors that scoring would give `texts`.
pub async fn embed(
    request: &ScoreRequest,
    texts: &[String],
    stop: &StopSwitch,
    events: &Events,
) -> Result<Array2<f32>> {
    let texts: Vec<&str> = texts.iter().map(|text| text.trim()).collect();
    if let Some(index) = texts.iter().position(|text| text.is_empty()) {
        return Err(Error::Input(format!("the text at index {index} is empty, and so has no vector")));
    }
    let embedder = request.embedding.embed(request.embedder.as_deref(), (&texts, &[]), stop, events).await?;
    embedder.warnings(&texts, &[], "text").iter().for_each(|warning| events.warn(warning));
    embedder.vectors(&texts)
}

/// The columns of the scores, and the one that leads.
fn measures(request: &ScoreRequest, items: &Items, noted: &mut Noted) -> Result<(Vec<Measure>, Measure)> {
    let rarefied = request.rarefy.map(|rarefy| rarefy::size(rarefy, items, noted)).transpose()?.map(Measure::Rarefied);
    let (orders, named): (Vec<_>, Vec<_>) = request.measures.iter().partition(|it| matches!(it, Measure::Order(_)));
    let adjusted = request.input.columns.question.as_ref().map(|_| Measure::Adjusted);
    let words = (!items.texts.is_empty()).then_some(Measure::Words);
    let mut measures = chain!([Measure::Vendi], adjusted, orders, rarefied, named, words).collect();
    let headline = request.lead.choose(&mut measures, rarefied.unwrap_or(Measure::Vendi)).map_err(Error::Input)?;
    if measures.contains(&Measure::Ideas) {
        measures.extend([Measure::IdeaCoverage, Measure::UnseenIdeas].into_iter().filter(|&it| it != headline));
    }
    match measures.iter().find(|measure| measure.definition().reads == Reads::Words && items.texts.is_empty()) {
        Some(measure) => Err(Error::Input(format!(
            "`{measure}` needs the texts; give their file and --text, with the vectors as --vectors"
        ))),
        None => Ok((measures, headline)),
    }
}

/// Those that can be compared beside the `headline`.
fn other_measures(
    measures: &[Measure],
    headline: Measure,
    is_balanced: bool,
    noted: &mut Noted,
) -> impl Iterator<Item = Measure> + use<> {
    // The rarefied score stands for the plain one.
    let is_shown = |measure: &Measure| {
        *measure == headline || *measure == Measure::Vendi && matches!(headline, Measure::Rarefied(_))
    };
    let others = measures.iter().copied().filter(|measure| measure.is_outcome() && !is_shown(measure));
    let (compared, left_out): (Vec<_>, Vec<_>) = others.partition(|it| is_balanced || it.definition().ignores_size);
    if !left_out.is_empty() {
        noted.warn(format!("the sets are of unequal size, so these are not compared: {}", left_out.iter().join(", ")));
    }
    compared.into_iter()
}
