//! Ctrl-C, and its kin from a scheduler.

use std::sync::Mutex;

use tokio::task::JoinHandle;

use super::terminal;
use crate::error::{Error, Result};
use crate::stop::StopSwitch;
use crate::sync::lock;

/// The first signal halts the run that the returned switch is attached to, which lets the replies in flight be
/// recorded. A second one exits at once, and so does a first one when nothing is in flight.
pub fn stop_on_signal() -> Result<StopSwitch> {
    static LISTENER: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
    let stop = StopSwitch::default();
    let listener = listen(stop.clone()).map_err(Error::failure)?;
    // The listener of an earlier command in this process sees nothing in flight, and so would exit at once.
    if let Some(earlier) = lock(&LISTENER).replace(listener) {
        earlier.abort();
    }
    Ok(stop)
}

fn listen(stop: StopSwitch) -> std::io::Result<JoinHandle<()>> {
    let mut signals = Signals::listen()?;
    let hang_up = hang_up()?;
    Ok(tokio::spawn(async move {
        tokio::select! { () = signals.next() => {}, () = hang_up => {} }
        if stop.request() {
            terminal::note(
                "Stopping once the replies in flight are recorded. A second Ctrl-C or signal exits at once, and loses \
                 them.",
            );
            signals.next().await;
        }
        terminal::error("interrupted; run the same command again to resume");
        std::process::exit(1);
    }))
}

/// The terminal closing. Without one, as under `nohup`, the signal is left as it was set.
#[cfg(unix)]
fn hang_up() -> std::io::Result<impl Future<Output = ()>> {
    use std::io::IsTerminal;
    use tokio::signal::unix::{SignalKind, signal};
    let signal = std::io::stderr().is_terminal().then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        match signal {
            Some(mut signal) => _ = signal.recv().await,
            None => std::future::pending().await,
        }
    })
}

#[cfg(windows)]
fn hang_up() -> std::io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
