//! Opens a run: finds its folder, reads its journal, and checks that the config still fits that.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use divlab_llm::journal::{Inputs, Journal, Record};
use divlab_llm::{Address, Halt, REDO, Run};
use divlab_runtime::ops::Compute;

use super::edits::{self, EditFlags, Standing};
use super::left_out::LeftOut;
use super::server_checks::ServerChecks;
use super::usage::UsageTable;
use super::{Context, RunFolder, Scenario, Shard, WorkShare, inputs, people};
use crate::analysis::comparison::Lead;
use crate::config::{ConfigText, DEFAULT_SCENARIO, Setup, Source};
use crate::embedding::Purchases;
use crate::error::{Error, Result};
use crate::events::{Events, Progress};
use crate::models::{Backends, FOLLOW_UP, Mode, Models, answerer, open_files};
use crate::stop::StopSwitch;
use crate::sync::lock;
use crate::text::count;

/// A config that has been read and checked.
#[derive(Clone)]
pub struct CheckedConfig {
    pub setup: Setup,
    pub scenario: Arc<dyn Scenario>,
}

/// How an experiment is run. The flags of `divlab experiment` have the same names.
#[derive(Default)]
pub struct Options {
    pub out: Option<PathBuf>,
    pub generate_only: bool,
    pub offline: bool,
    pub retry_failed: bool,
    pub accept_losses: bool,
    pub edits: EditFlags,
    pub lead: Lead,
    pub shard: Option<Shard>,
    pub events: Events,
    pub stop: StopSwitch,
    pub backends: Backends,
}

pub struct OpenRun {
    /// Its embedded models are pinned to a revision and a precision.
    pub setup: Setup,
    pub scenario: Arc<dyn Scenario>,
    pub folder: RunFolder,
    pub run: Arc<Run>,
    pub share: WorkShare,
    pub(super) monitor: Arc<Mutex<Monitor>>,
    pub(super) events: Events,
}

/// Follows the journal's records, old and new.
pub struct Monitor {
    pub usage: UsageTable,
    pub checks: ServerChecks,
    pub left_out: LeftOut,
    pub purchases: Purchases,
    pub played_by_people: BTreeSet<Address>,
    pub programs: Vec<Standing>,
    /// The run that a fault in new replies stops.
    pub(super) live: Weak<Run>,
    /// Until the journal is open, nothing tells which of the programs' records have been replaced.
    programs_records: Option<Vec<Record>>,
    /// By model, its progress and its failed requests.
    followed: HashMap<String, (Progress, u64)>,
}

/// Where the revision of an embedded model comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Revisions {
    /// This may need the network.
    FromModelFiles,
    FromJournal,
}

impl CheckedConfig {
    /// The scenario, if it is a `T`.
    pub fn scenario_as<T: Scenario>(&self) -> Option<Arc<T>> {
        (self.scenario.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// The run folder. One that the run would harm is refused.
    pub fn folder(&self, out: Option<&Path>) -> Result<RunFolder> {
        let folder = RunFolder::of(&self.setup.name, out);
        let beside_config = RunFolder::new(self.setup.folder.join(RunFolder::of(&self.setup.name, None).path()));
        if out.is_none() && !Journal::is_in(&folder.journal()) && Journal::is_in(&beside_config.journal()) {
            let problem = "this config already has a run here, which a start from another folder would pay for again; \
                           name the folder to use with --out";
            return Err(Error::in_file(beside_config.path(), problem));
        }
        folder.require_free(&self.setup.scenario)?;
        match ConfigText::read(&folder.config()).and_then(|stored| stored.scenario()) {
            Ok(found) if found != self.setup.scenario => {
                let found = if found == DEFAULT_SCENARIO { "the study" } else { &found };
                Err(Error::in_file(
                    folder.path(),
                    format!("this holds a run of {found}; name another folder with --out"),
                ))
            }
            _ => Ok(folder),
        }
    }
}

impl OpenRun {
    /// Only reads, and so is safe beside a running experiment.
    pub fn read(experiment: CheckedConfig, folder: RunFolder, events: &Events) -> Result<Self> {
        let options = Options { events: events.clone(), offline: true, ..Options::default() };
        Self::open(experiment, folder, &options, Revisions::FromJournal, |_| {})
    }

    /// `on_record` sees each record, old or new.
    pub(super) fn open(
        CheckedConfig { mut setup, scenario }: CheckedConfig,
        folder: RunFolder,
        options: &Options,
        revisions: Revisions,
        on_record: impl Fn(&Record) + Send + Sync + 'static,
    ) -> Result<Self> {
        let events = options.events.clone();
        let share = options.shard.map_or(WorkShare::Whole, |shard| WorkShare::of_shard(shard, &scenario.axes()));
        let usage = UsageTable::new(&setup, &share);
        let checks = ServerChecks::new(&setup);
        let left_out = LeftOut::new(scenario.axes());
        let monitor = Arc::new(Mutex::new(Monitor {
            usage,
            checks,
            left_out,
            purchases: Purchases::default(),
            played_by_people: BTreeSet::new(),
            programs: Vec::new(),
            live: Weak::new(),
            programs_records: Some(Vec::new()),
            followed: HashMap::new(),
        }));
        let journal = Journal::open(&folder.journal(), {
            let (monitor, scenario, events) = (monitor.clone(), scenario.clone(), events.clone());
            move |record| {
                on_record(record);
                lock(&monitor).purchases.add(record);
                lock(&monitor).played_by_people.extend(people::episode_of(&record.address));
                // What a person or a remote player said is no call.
                if let Some(model) = record.address.text("model") {
                    let mut monitor = lock(&monitor);
                    monitor.add(model, record, &events);
                    if monitor.left_out.add(record) {
                        return;
                    }
                    let is_programs = record.reply.as_ref().is_some_and(|reply| reply.by_program);
                    match monitor.programs_records.as_mut().filter(|_| is_programs) {
                        Some(records) => records.push(record.clone()),
                        None => scenario.observe(record, monitor.usage.cost_today(record)),
                    }
                }
            }
        })?;

        pin_embedded_models(&mut setup, journal.earlier_inputs(), revisions, &events)?;
        let programs = edits::settle(&mut setup, &journal, &options.edits, options.offline)?;
        let inputs = inputs::with_setup(scenario.inputs(), &setup);
        inputs::check(&inputs, &journal, &folder)?;
        let budget = {
            let mut monitor = lock(&monitor);
            let records = monitor.programs_records.take().into_iter().flatten();
            records
                .filter(|record| !is_replaced(record, &setup))
                .for_each(|record| scenario.observe(&record, monitor.usage.cost_today(&record)));
            let budget = monitor.usage.budget(|name| programs.iter().any(|it| it.name == name && it.is_new_code));
            monitor.programs = programs;
            budget
        };
        let run = Run::new(journal, inputs, setup.seed).with_budget(budget).retrying_failed(options.retry_failed);
        Ok(Self { setup, scenario, folder, run: Arc::new(run), share, monitor, events })
    }

    /// A context in which no model is called.
    pub fn replaying(&self, mode: Mode) -> Context {
        Context {
            models: Models::replaying(&self.run, mode),
            share: self.share.clone(),
            events: self.events.clone(),
            embedders: Arc::new([]),
            early_texts: None,
            monitor: self.monitor.clone(),
        }
    }
}

/// Whether `record` is a program's, from before its last redo.
fn is_replaced(record: &Record, setup: &Setup) -> bool {
    let model = setup.models.iter().find(|model| model.speaker.name == answerer(&record.address));
    model.and_then(|model| model.program()).is_some_and(|it| record.address.number(REDO).unwrap_or(0) != it.redos)
}

/// A run stays with the revision and the precision that it began with, though the hub's main branch moves.
fn pin_embedded_models(setup: &mut Setup, earlier: &[Inputs], revisions: Revisions, events: &Events) -> Result<()> {
    for model in &mut setup.models {
        let earlier_revision = inputs::earlier_setting(earlier, model, "revision");
        let earlier_precision = inputs::earlier_setting(earlier, model, "precision").and_then(|name| name.parse().ok());
        let Source::Local(local) = &mut model.source else { continue };
        local.precision = local.precision.or(earlier_precision).or_else(|| Some(Compute::fast_precision(local.device)));
        if revisions == Revisions::FromJournal {
            local.revision = earlier_revision.or(local.revision.take());
        } else {
            local.revision = local.revision.take().or(earlier_revision);
            local.revision = Some(open_files(local, events)?.revision()?);
        }
    }
    Ok(())
}

impl Monitor {
    pub fn follow(&mut self, model: &str, progress: Progress) {
        self.followed.insert(model.to_owned(), (progress, 0));
    }

    /// What speaks against the replies, or against their cost.
    pub fn warnings(&self) -> Vec<String> {
        let of_checks = self.checks.warnings.iter().chain(&self.checks.fault).cloned();
        of_checks.chain(self.of_programs()).chain(self.usage.warnings()).collect()
    }

    /// The warnings that can be given before any call, and have not been given yet.
    pub fn opening_warnings(&mut self) -> Vec<String> {
        self.checks.of_config().into_iter().chain(self.of_programs()).collect()
    }

    fn of_programs(&self) -> impl Iterator<Item = String> {
        self.programs.iter().filter_map(|program| program.warning.clone())
    }

    pub fn versions_of(&self, program: &str) -> &[String] {
        self.programs.iter().find(|it| it.name == program).map_or(&[], |it| &it.versions)
    }

    /// Stops a live run if the replies have a fault that more of them would share.
    pub fn halt_on_fault(&self) {
        if let Some((fault, run)) = self.checks.fault.as_ref().zip(self.live.upgrade()) {
            run.halt(Halt::Fault(fault.clone()));
        }
    }

    pub fn unfollow(&mut self, model: &str) {
        self.followed.remove(model);
    }

    fn add(&mut self, model: &str, record: &Record, events: &Events) {
        self.usage.add(record);
        for warning in self.checks.add(record) {
            events.warn(warning);
        }
        self.halt_on_fault();
        let Some((progress, failures)) = self.followed.get_mut(model) else { return };
        match record.outcome.failure() {
            None => progress.advance(record.address.number(FOLLOW_UP).is_none().into()),
            Some(failure) => {
                *failures += 1;
                progress.remark(format!("{}, last: {}", count(*failures, "failure"), failure.kind));
            }
        }
    }
}
