//! The journal of one run, opened against a config, with running accounts of its records.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use divlab_llm::Run;
use divlab_llm::journal::{Inputs, Journal, Outcome, Record};
use divlab_runtime::{ModelFiles, Precision};

use super::suspicions::Suspicions;
use super::{Ledger, inputs};
use crate::config::{Config, Setup, Source};
use crate::error::Result;
use crate::folder::RunFolder;
use crate::study::Study;
use crate::terminal::{self, Progress};

/// Kept up to date with every record, old and new.
#[derive(Clone)]
pub struct Books(Arc<Mutex<Accounts>>);

pub struct Accounts {
    pub ledger: Ledger,
    pub suspicions: Suspicions,
    /// The models that are being called.
    pub(super) progress: HashMap<String, (Progress, u64)>,
}

/// Whether to look at the embedded models themselves, which may need the network.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Models {
    Inspect,
    TrustJournal,
}

impl Books {
    /// Reads the journal, pins each embedded model in `setup` to a revision and a precision, and checks that
    /// nothing which shapes replies has changed: neither the models, nor the protocol's own `inputs`.
    pub fn open(
        setup: &mut Setup,
        study: Option<&Study>,
        inputs: Inputs,
        folder: &RunFolder,
        models: Models,
    ) -> Result<(Run, Self)> {
        let accounts = Accounts {
            ledger: Ledger::new(setup, study),
            suspicions: Suspicions::new(setup),
            progress: HashMap::new(),
        };
        let books = Self(Arc::new(Mutex::new(accounts)));
        let observer = books.clone();
        let journal = Journal::open(&folder.journal(), move |record| observer.accounts().add(record))?;

        for model in &mut setup.models {
            let [earlier, earlier_precision] =
                ["revision", "precision"].map(|key| inputs::earlier_setting(journal.earlier_inputs(), model, key));
            let Source::Local { location, revision, device, precision, .. } = &mut model.source else { continue };
            *precision =
                precision.or_else(|| earlier_precision?.parse().ok()).or_else(|| Some(Precision::fast_on(*device)));
            // A run stays with the revision that it began on, though the hub's main branch moves.
            *revision = match models {
                Models::Inspect => Some(
                    ModelFiles::open(
                        &location.address,
                        revision.as_deref().or(earlier.as_deref()),
                        Some(Arc::new(terminal::download_progress())),
                    )?
                    .revision()?,
                ),
                Models::TrustJournal => earlier.or(revision.take()),
            };
        }
        let inputs = inputs::with_setup(inputs, setup);
        inputs::check(&inputs, journal.earlier_inputs(), folder)?;
        Ok((Run::new(journal, inputs, setup.seed), books))
    }

    pub fn of_study(config: &mut Config, folder: &RunFolder, models: Models) -> Result<(Run, Self)> {
        Self::open(&mut config.setup, Some(&config.study), inputs::of_study(&config.study), folder, models)
    }

    pub fn accounts(&self) -> MutexGuard<'_, Accounts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Accounts {
    fn add(&mut self, record: &Record) {
        // What a person or a remote player said is no call.
        if record.address.text("model").is_none() {
            return;
        }
        self.ledger.add(record);
        self.suspicions.add(record).into_iter().for_each(terminal::warn);
        let Some((progress, setbacks)) = record.address.text("model").and_then(|model| self.progress.get_mut(model))
        else {
            return;
        };
        match &record.outcome {
            Outcome::Accepted { .. } => progress.advance(1),
            Outcome::Rejected(failure) | Outcome::Failed(failure) | Outcome::Error(failure) => {
                *setbacks += 1;
                progress.remark(format!("{}, last: {}", terminal::count(*setbacks, "failure"), failure.kind));
            }
        }
    }
}
