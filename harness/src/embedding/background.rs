//! Embeds texts on a thread of its own, while a run waits for servers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use super::Embedder;

/// Takes texts that will be scored later.
pub type EarlyTexts = Sender<Vec<String>>;

/// What is not done when this is dropped is left to [`Embedder::embed`], which also reports any error met here.
pub struct Background {
    pub texts: EarlyTexts,
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Background {
    pub fn start(embedders: Arc<[Embedder]>) -> Self {
        let (texts, received) = mpsc::channel::<Vec<String>>();
        let is_over = Arc::new(AtomicBool::new(false));
        let must_end = is_over.clone();
        let thread = std::thread::spawn(move || {
            for texts in received.iter().take_while(|_| !must_end.load(Ordering::Relaxed)) {
                let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
                for embedder in &*embedders {
                    for step in embedder.missing(&texts).chunks(embedder.texts_per_step()) {
                        if must_end.load(Ordering::Relaxed) || embedder.compute(step).is_err() {
                            return;
                        }
                    }
                }
            }
        });
        Self { texts, is_over, thread: Some(thread) }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        // An empty list wakes the thread, if it is waiting.
        drop(self.texts.send(Vec::new()));
        drop(self.thread.take().map(JoinHandle::join));
    }
}
