//! Ctrl-C, and its kin from a scheduler.

use std::sync::{Arc, Weak};

use divlab_llm::{Halt, Run};

use crate::terminal;

/// The first signal lets the replies in flight be recorded. A second one exits at once, and so does a
/// first one after `generating` is dropped, when nothing is left to lose.
pub fn stop_on_signal(generating: &Arc<Arc<Run>>) -> std::io::Result<()> {
    let generating: Weak<Arc<Run>> = Arc::downgrade(generating);
    let mut signals = Signals::listen()?;
    tokio::spawn(async move {
        signals.next().await;
        if generating.upgrade().map(|run| run.halt(Halt::Interrupted)).is_some() {
            terminal::note(
                "Stopping once the replies in flight are recorded. Ctrl-C again exits at once, and loses them.",
            );
            signals.next().await;
        }
        terminal::error("interrupted; run the same command again to resume");
        std::process::exit(1);
    });
    Ok(())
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
