//! One file from the Hugging Face hub, through the cache that its other clients use too.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use tokio::sync::Notify;

use crate::Error;

/// How long a download may go without progress, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const STALL_SECONDS: u64 = 60;

/// A little more than hf-hub waits for a lock, so that a held lock is not taken for a stalled download.
const LOCK_WAIT: Duration = Duration::from_secs(12);

/// How far a download has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Download<'a> {
    /// The model's hub id.
    pub model: &'a str,
    /// The file's name in the model.
    pub file: &'a str,
    /// Bytes received.
    pub done: u64,
    /// The file's size in bytes.
    pub total: u64,
}

/// Told of each download's progress.
pub type OnDownload = Arc<dyn Fn(Download<'_>) + Send + Sync>;

/// One file of one revision.
pub(crate) struct HubFile<'a> {
    pub model: &'a str,
    pub revision: &'a str,
    pub file: &'a str,
    pub on_download: Option<&'a OnDownload>,
}

impl HubFile<'_> {
    /// The file's place in the cache. A cached file costs no request unless `afresh` is set, so a
    /// model stays at the revision first fetched.
    pub fn path(&self, afresh: bool) -> Result<PathBuf, Error> {
        self.block_on(self.fetch(afresh))
    }

    pub fn is_cached(&self) -> bool {
        matches!(self.block_on(self.cached()), Ok(Some(_)))
    }

    /// The file's size, or 0 if it is in the cache. It is not fetched.
    pub fn bytes_to_fetch(&self) -> Result<u64, Error> {
        self.block_on(async {
            if self.cached().await?.is_some() {
                return Ok(0);
            }
            let (owner, name) = hf_hub::split_id(self.model);
            let repository = client().map_err(|error| self.explain(&error))?.model(owner, name);
            let request = repository.get_file_metadata().filepath(self.file).revision(self.revision).send();
            let metadata = tokio::time::timeout(stall_limit(), request).await.map_err(|_| self.stalled())?;
            Ok(metadata.map_err(|error| self.explain(&error))?.file_size)
        })
    }

    /// On a thread of its own, since a caller's thread may already belong to a runtime.
    fn block_on<T: Send>(&self, work: impl Future<Output = Result<T, Error>> + Send) -> Result<T, Error> {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(|error| self.failed(error.to_string()))?;
            let result = runtime.block_on(work);
            // hf-hub leaves a thread waiting for each lock that it has given up on.
            runtime.shutdown_background();
            result
        };
        std::thread::scope(|scope| scope.spawn(run).join()).map_err(|_| self.failed("the download crashed".into()))?
    }

    /// `None` if the hub must be asked, and may be.
    async fn cached(&self) -> Result<Option<PathBuf>, Error> {
        // Making a client reads every certificate, so one serves all looks into the cache.
        static FOR_CACHE: LazyLock<Result<HFClient, HFError>> = LazyLock::new(client);
        let (owner, name) = hf_hub::split_id(self.model);
        let repository = FOR_CACHE.as_ref().map_err(|error| self.explain(error))?.model(owner, name);
        let request = repository.download_file().filename(self.file).revision(self.revision).local_files_only(true);
        match request.send().await {
            Err(HFError::LocalEntryNotFound { .. }) if !is_offline() => Ok(None),
            cached => cached.map(Some).map_err(|error| self.explain(&error)),
        }
    }

    async fn fetch(&self, afresh: bool) -> Result<PathBuf, Error> {
        if (!afresh || is_offline())
            && let Some(path) = self.cached().await?
        {
            return Ok(path);
        }

        let (owner, name) = hf_hub::split_id(self.model);
        let repository = client().map_err(|error| self.explain(&error))?.model(owner, name);
        let request = || repository.download_file().filename(self.file).revision(self.revision);
        let stall = stall_limit();
        let watcher = Arc::new(Watcher {
            model: self.model.to_owned(),
            file: self.file.to_owned(),
            on_download: self.on_download.cloned(),
            moved: Notify::new(),
        });
        let mut others_progress = (0, Instant::now());
        let patience = stall.max(LOCK_WAIT);
        loop {
            tokio::select! {
                result = request().force_download(afresh).progress(watcher.clone()).send() => match result {
                    // Another process is fetching the same file, and hf-hub waits only ten seconds.
                    Err(HFError::CacheLockTimeout { path }) => match bytes_behind_lock(&path) {
                        bytes if bytes != others_progress.0 => others_progress = (bytes, Instant::now()),
                        _ if others_progress.1.elapsed() < stall => {}
                        _ => return Err(Error::Locked { model: self.model.to_owned(), path }),
                    },
                    result => return result.map_err(|error| self.explain(&error)),
                },
                // hf-hub sets no timeout.
                () = async { while tokio::time::timeout(patience, watcher.moved.notified()).await.is_ok() {} } => {
                    return Err(self.stalled());
                }
            }
        }
    }

    fn explain(&self, error: &HFError) -> Error {
        let (model, file) = (self.model.to_owned(), self.file.to_owned());
        match error {
            HFError::EntryNotFound { .. } => Error::MissingFile { model, file },
            HFError::LocalEntryNotFound { .. } => Error::NotCached { model, file },
            HFError::AuthRequired { context } | HFError::Forbidden { context }
                if context.error_code.as_deref() == Some("GatedRepo") =>
            {
                Error::Gated { model }
            }
            // The hub answers 401 for a name that does not exist, so as not to reveal private ones.
            HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. } => {
                Error::UnknownModel { model }
            }
            _ => {
                let root_cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
                self.failed(root_cause.map_or_else(|| error.to_string(), ToString::to_string))
            }
        }
    }

    fn stalled(&self) -> Error {
        self.failed(format!("nothing arrived for {} seconds", stall_limit().as_secs()))
    }

    fn failed(&self, reason: String) -> Error {
        Error::Download { model: self.model.to_owned(), file: self.file.to_owned(), reason }
    }
}

/// hf-hub takes the variables that name folders as they stand. Python expands `~` and `$NAME` in them.
fn client() -> Result<HFClient, HFError> {
    let expanded = |path: PathBuf| {
        let path = path.to_string_lossy();
        let home = || std::env::home_dir()?.into_os_string().into_string().ok();
        PathBuf::from(&*shellexpand::full_with_context_no_errors(&path, home, |name| std::env::var(name).ok()))
    };
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let token_file = variable("HF_TOKEN_PATH").map_or_else(|| hf_hub::hf_home().join("token"), PathBuf::from);
    let mut builder = HFClient::builder().cache_dir(expanded(hf_hub::resolve_cache_dir()));
    if variable("HF_TOKEN").or(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN")).is_none()
        && let Ok(token) = std::fs::read_to_string(expanded(token_file))
        && !token.trim().is_empty()
    {
        builder = builder.token(token.trim());
    }
    builder.build()
}

/// How much the cache holds of the model whose `lock` is `<cache>/.locks/<model>/<name>`. It grows while the
/// holder of the lock makes progress.
fn bytes_behind_lock(lock: &Path) -> u64 {
    let folder = || Some(lock.ancestors().nth(3)?.join(lock.parent()?.file_name()?).join("blobs"));
    let files = folder().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

fn stall_limit() -> Duration {
    let seconds = std::env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.unwrap_or(STALL_SECONDS))
}

/// hf-hub ignores this variable, which the Python client honours.
fn is_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
}

struct Watcher {
    model: String,
    file: String,
    on_download: Option<OnDownload>,
    moved: Notify,
}

impl ProgressHandler for Watcher {
    fn on_progress(&self, event: &ProgressEvent) {
        self.moved.notify_one();
        let bytes = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.first().map(|file| (file.bytes_completed, file.total_bytes))
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. }) => {
                Some((*bytes_completed, *total_bytes))
            }
            _ => None,
        };
        if let (Some((done, total)), Some(on_download)) = (bytes, &self.on_download) {
            on_download(Download { model: &self.model, file: &self.file, done, total });
        }
    }
}
