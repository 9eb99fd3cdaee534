//! A run from start to end: check, play, judge, embed, analyse and report.

use std::path::PathBuf;
use std::sync::Arc;

use divlab_llm::Halt;
use itertools::{Itertools, chain};

use super::folder::{Lock, USAGE};
use super::open::Revisions;
use super::server_checks::require_accepted_sampling;
use super::usage::Totals;
use super::{
    Analysis, AnalysisInputs, CheckedConfig, Context, EmbedderUse, Needs, OpenRun, Options, Played, Status, Unjudged,
    edits, losses, versions,
};
use crate::analysis::comparison::Lead;
use crate::analysis::findings::{Finding, FindingKind};
use crate::analysis::report::{self, Report};
use crate::config::{Edition, EmbedderConfig, Model};
use crate::embedding::{Background, Computing, Embedder, Opener};
use crate::error::{Error, Result};
use crate::files::Purpose;
use crate::models::keys::KnownKeys;
use crate::models::{Mode, Models};
use crate::stop::Attached;
use crate::sync::lock;
use crate::text::wrapped;

/// How a run ended.
pub struct RunSummary {
    pub folder: PathBuf,
    /// What has been made, such as "60 answers". It is `None` if a run that failed has nothing to show.
    pub summary: Option<String>,
    pub analysis: Analysis,
    pub new_calls: u64,
    /// The usage of every call in the journal, including earlier runs'.
    pub usage: Totals,
    /// What speaks against the replies or their cost. The events and the errors have told of these.
    pub of_calls: Vec<Finding>,
    /// What keeps the run from being complete.
    pub errors: Vec<String>,
    pub halt: Option<Halt>,
}

impl RunSummary {
    pub fn findings(&self) -> Vec<Finding> {
        chain(&self.analysis.findings, &self.of_calls).cloned().collect()
    }
}

/// A run that has passed every check, and holds its folder.
pub struct LiveRun {
    pub open: OpenRun,
    /// It can call every model that the run needs.
    pub context: Context,
    /// While this is held, a request to stop waits for the replies in flight.
    pub stoppable: Attached,
    _lock: Lock,
}

impl LiveRun {
    /// All that can be wrong with the setup shows here, before the first call is paid for.
    pub async fn start(experiment: CheckedConfig, options: &mut Options, needs: &Needs<'_>) -> Result<Self> {
        let events = &options.events.clone();
        let folder = experiment.folder(options.out.as_deref())?;
        experiment.scenario.check(options)?;
        // A run that has called no model has a stored config, but no journal.
        let is_stored = folder.journal().is_dir() || needs.players.is_empty() && folder.config().is_file();
        if options.offline && !is_stored {
            return Err(Error::in_file(
                folder.path(),
                "there is no journal to replay; check --out, or run without --offline",
            ));
        }
        let _lock = folder.lock(options.shard, events)?;
        let revisions = if options.offline { Revisions::FromJournal } else { Revisions::FromModelFiles };
        let open = OpenRun::open(experiment, folder, options, revisions, |_| {})?;

        let mut context = open.replaying(Mode::Plain);
        if !options.offline {
            require_accepted_sampling(&open.setup, open.run.journal().earlier_inputs())?;
            let judge = needs.judge.filter(|_| !options.generate_only);
            let called: Vec<&str> = needs.players.iter().copied().chain(judge).collect();
            context.models =
                Models::connect(&called, &open.setup, std::mem::take(&mut options.backends), &open.run, events)?;
        }
        losses::check(&open, options).await?;
        context.embedders = open_embedders(&open, options, needs.embedders)?;

        let left_out = lock(&open.monitor).left_out.describe();
        if let Some(left_out) = left_out {
            events.warn(format!(
                "the journal holds more than this config asks for; the tables leave out: {left_out}. \
                 Earlier configs are kept in {}",
                open.folder.keep_inputs()?.display()
            ));
        }
        if options.shard.is_none() {
            open.folder.output().start_record()?;
        }
        store_inputs(&open)?;
        if !context.embedders.is_empty() {
            open.folder.scratch("cache");
        }
        if options.offline {
            let monitor = lock(&open.monitor);
            monitor
                .programs
                .iter()
                .flat_map(|it| &it.warning)
                .chain(&monitor.checks.fault)
                .for_each(|it| events.warn(it));
        } else {
            announce(&open);
            let programs = std::mem::take(&mut lock(&open.monitor).programs);
            edits::record_decisions(&programs, &open.run);
            let mut monitor = lock(&open.monitor);
            (monitor.programs, monitor.live) = (programs, Arc::downgrade(&open.run));
            monitor.halt_on_fault();
        }
        Ok(Self { stoppable: options.stop.attach(&open.run), open, context, _lock })
    }
}

impl OpenRun {
    /// Forces the journal to the disk, and says what the user should know of it and of the cost.
    pub fn end_calls(&self) -> Result<()> {
        let journal = self.run.journal();
        journal.sync()?;
        if journal.was_restored() {
            self.events.warn(format!(
                "another program, such as a sync client, replaced or removed the file that was being written in {}. It \
                 was put back, and nothing is lost",
                self.folder.journal().display()
            ));
        }
        for warning in lock(&self.monitor).usage.warnings() {
            self.events.warn(warning);
        }
        Ok(())
    }

    pub fn write_usage(&self) -> Result<()> {
        self.folder.output().add(Purpose::Usage, |draft| lock(&self.monitor).usage.write(&draft.join(USAGE))).map(drop)
    }
}

pub async fn run(experiment: CheckedConfig, mut options: Options) -> Result<RunSummary> {
    let scenario = experiment.scenario.clone();
    let needs = scenario.needs();
    let LiveRun { open, context, stoppable, _lock } = LiveRun::start(experiment, &mut options, &needs).await?;
    let embedders = context.embedders.clone();
    let calls_before = lock(&open.monitor).usage.total().calls;

    // These stages are paid for.
    let (played, status, mut errors) = play_and_judge(&open, context, &needs, &options).await?;
    if !options.offline {
        edits::record_written_files(&open.setup, &open.run, &open.events);
    }
    let unbought = if options.generate_only { Vec::new() } else { buy_vectors(&embedders, &*played).await };
    let halt = open.run.halted().cloned();
    let is_stopped = matches!(halt, Some(Halt::Interrupted | Halt::Fault(_)));
    let should_score = !options.generate_only && !played.is_empty() && unbought.is_empty() && !is_stopped;
    errors.extend(unbought);
    errors.extend(halt.as_ref().map(describe_halt));
    errors.extend(unfinished(&status, options.offline).filter(|_| !matches!(halt, Some(Halt::Fault(_)))));
    errors.extend(status.errors.iter().cloned());
    if let Some(Halt::Journal(_)) = halt {
        return Err(Error::Failure(errors.join("\n")));
    }
    open.end_calls()?;
    drop(stoppable);

    // Shards run side by side, so the files are left to the run that merges them.
    let is_whole = options.shard.is_none();
    let folder = open.folder.path().to_owned();
    let written = if is_whole { write_texts(&open, &*played)? } else { vec![folder.clone()] };
    let of_calls = findings_of_calls(&open, &status);
    let mut analysis = Analysis::default();
    if should_score {
        let (texts, for_checks) = (played.texts(), played.texts_for_checks());
        if open.setup.scoring.edition != Edition::First {
            embedders.iter().try_for_each(|embedder| embedder.require_legible(&texts))?;
        }
        embedders.iter().try_for_each(|embedder| embedder.embed_with(&texts, &for_checks))?;
        if is_whole {
            analysis = analyse(&open, &*played, &embedders, &options.lead, &of_calls)?;
        }
    }
    analysis.written.splice(..0, written);
    // Every error advises running the same command again, which must not pay for a redo twice.
    let has_ended = errors.is_empty() || options.edits.redo.is_empty() && status.sum(|it| it.unfinished) == 0;
    if has_ended && is_whole && !options.offline {
        edits::record_finished_redos(&open.setup, &open.run);
        open.run.journal().sync()?;
    }

    let usage = lock(&open.monitor).usage.total();
    let new_calls = usage.calls - calls_before;
    let has_something_to_show = !played.is_empty() || errors.is_empty() || new_calls > 0;
    let summary = has_something_to_show.then_some(status.summary);
    Ok(RunSummary { folder, summary, analysis, new_calls, usage, of_calls, errors, halt })
}

pub fn describe_halt(halt: &Halt) -> String {
    match halt {
        Halt::Interrupted => "interrupted".to_owned(),
        Halt::Budget(limit) => format!("the next call could pass `{limit}`; raise it in the config to go on"),
        Halt::UnknownCost => "a program gave no `usage`, so `max_cost` cannot be kept. Have it give its tokens, or \
            limit its rounds with `max_calls` in place of `max_cost`"
            .to_owned(),
        Halt::Journal(reason) => format!("{reason}. Every earlier reply is safe"),
        Halt::Fault(reason) => reason.clone(),
    }
}

fn store_inputs(OpenRun { setup, scenario, folder, .. }: &OpenRun) -> Result<()> {
    let are_read =
        folder.inputs().canonicalize().is_ok_and(|it| setup.folder.join(".").canonicalize().ok() == Some(it));
    let draft = folder.output_of_inputs().draft(Purpose::Inputs)?.setting_edits_aside(are_read);
    scenario.store(setup, draft.path())?;
    draft.add().map(drop)
}

fn open_embedders(open: &OpenRun, options: &Options, usage: EmbedderUse) -> Result<Arc<[Embedder]>> {
    let scoring = &open.setup.scoring;
    let is_wanted = |config: &&EmbedderConfig| match usage {
        EmbedderUse::Never => false,
        _ if !options.generate_only => true,
        EmbedderUse::PlayingAndScoring(name) => !options.offline && config.name == name,
        EmbedderUse::Scoring => false,
    };
    let opener = Opener {
        computing: Computing { device: scoring.device, precision: scoring.precision, long_texts: scoring.long_texts },
        edition: scoring.edition,
        stores: open.folder.vector_stores(),
        run: (!options.offline).then_some(&open.run),
        config_folder: &open.setup.folder,
        keys: KnownKeys::of(&open.setup),
        events: &open.events,
        stop: &options.stop,
    };
    scoring.embedders.iter().filter(is_wanted).map(|config| opener.open(config)).collect()
}

/// Someone who meant to resume, but is in the wrong folder, should see so at once.
fn announce(open: &OpenRun) {
    let folder = open.folder.path();
    let place = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    let opening = if open.folder.journal().is_dir() { "Resuming the run" } else { "A new run" };
    open.events.note(format!("{opening} in {}.", place.display()));
    for warning in chain!(lock(&open.monitor).opening_warnings(), open.scenario.warnings()) {
        open.events.warn(warning);
    }
}

/// Returns the episodes, their status, and why any model left calls unmade.
///
/// Each stage holds only its own models, so that their weights are freed when it ends.
async fn play_and_judge(
    open: &OpenRun,
    context: Context,
    needs: &Needs<'_>,
    options: &Options,
) -> Result<(Box<dyn Played>, Status, Vec<String>)> {
    let (mut playing, judging) = (context.only(&needs.players), context.only(needs.judge.as_slice()));
    drop(context);
    // Servers leave the cores idle, but an embedded model needs them all.
    let has_idle_cores = !options.offline && !options.generate_only && !open.setup.models.iter().any(Model::is_local);
    let background = has_idle_cores.then(|| Background::start(playing.embedders.clone()));
    playing.early_texts = background.as_ref().map(|background| background.texts.clone());
    let mut played = open.scenario.clone().play(playing).await?;
    drop(background);
    // Under --generate-only the judge is not connected, but the labels that it has given must stay in the files.
    let unjudged = played.judge(&judging).await;
    let status = played.status().with_errors_for(if options.generate_only { Unjudged::default() } else { unjudged });
    Ok((played, status, judging.models.errors()))
}

/// Returns why any embedder on a server still lacks vectors.
async fn buy_vectors(embedders: &[Embedder], played: &dyn Played) -> Vec<String> {
    let (texts, for_checks) = (played.texts(), played.texts_for_checks());
    let mut errors = Vec::new();
    for embedder in embedders {
        errors.extend(embedder.buy(&texts, &for_checks).await);
    }
    errors
}

fn unfinished(status: &Status, is_offline: bool) -> Option<String> {
    let line = format!("Unfinished: {}.", status.fraction(|counts| counts.unfinished)?);
    Some(if is_offline {
        format!("the journal does not hold the whole run\n{line} Run without --offline to finish them.")
    } else {
        format!("{line} Run the same command again to resume.")
    })
}

/// Returns the main files.
fn write_texts(open: &OpenRun, played: &dyn Played) -> Result<Vec<PathBuf>> {
    let output = open.folder.output();
    let draft = output.draft(Purpose::Texts)?;
    played.write_texts(draft.path())?;
    if draft.replace()?.has_changed {
        // An analysis of other texts must not stand beside these.
        output.remove(Purpose::Results, |_| true)?;
    }
    if let Some(people) = played.by_people() {
        people.write_files(&open.folder)?;
    }
    open.write_usage()?;
    Ok(vec![open.folder.file(open.scenario.texts_file()), open.folder.usage()])
}

fn findings_of_calls(open: &OpenRun, status: &Status) -> Vec<Finding> {
    let mut monitor = lock(&open.monitor);
    // An offline run has not announced these, but its report must hold them.
    monitor.checks.of_config();
    let doubts = monitor.programs.iter().flat_map(|program| &program.doubt).chain(&monitor.checks.fault);
    let doubts = doubts.map(|doubt| Finding::new(FindingKind::Doubt, doubt));
    let unfinished = status.fraction(|counts| counts.unfinished);
    let unfinished = unfinished.map(|fraction| format!("the run is unfinished: {fraction} have yet to end"));
    let left_out =
        monitor.left_out.describe().map(|what| format!("the journal holds more than is reported here: {what}"));
    let others = chain!(unfinished, status.errors.clone(), monitor.warnings(), open.scenario.warnings(), left_out);
    doubts.chain(others.map(Finding::other)).unique_by(|finding| finding.message.clone()).collect()
}

fn analyse(
    open: &OpenRun,
    played: &dyn Played,
    embedders: &[Embedder],
    lead: &Lead,
    of_calls: &[Finding],
) -> Result<Analysis> {
    let OpenRun { setup, folder, .. } = open;
    let draft = folder.output().draft(Purpose::Results)?;
    let mut analysis =
        played.analyse(&AnalysisInputs { setup, folder, draft: draft.path(), embedders, lead, of_calls })?;
    analysis.printed.splice(..0, analysis.opening.iter().map(|paragraph| wrapped(paragraph)));
    let monitor = lock(&open.monitor);
    versions::write(&draft.path().join(versions::FILE), setup, embedders, &monitor)?;

    let mut sections = std::mem::take(&mut analysis.sections);
    sections.extend(played.by_people().map(|people| people.section));
    sections.push(versions::section(setup, embedders, &monitor));
    let report = Report {
        name: setup.name.clone(),
        summary: analysis.summary.clone(),
        opening: analysis.opening.clone(),
        warnings: chain(&analysis.findings, of_calls).map(Finding::to_string).collect(),
        sections,
        is_flat: false,
    };
    report.write(draft.path(), draft.path(), &open.events)?;
    let has_figures = draft.path().join(report::FIGURES).exists();
    draft.replace()?;
    analysis.written.extend(has_figures.then(|| folder.file(report::FIGURES)));
    analysis.written.push(folder.file(report::PAGE_FILE));
    Ok(analysis)
}
