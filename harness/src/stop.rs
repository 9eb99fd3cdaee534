//! A switch that stops a run from outside, as Ctrl-C does.

use std::sync::{Arc, Mutex};

use divlab_llm::{Halt, Run};

use crate::sync::lock;

#[derive(Clone, Default)]
pub struct StopSwitch(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_requested: bool,
    /// The run that may have replies in flight.
    run: Option<Arc<Run>>,
}

/// While this lives, the switch halts its run.
pub struct Attached(StopSwitch);

impl StopSwitch {
    /// Starts no more calls. Returns whether replies may be in flight, which the run will still record.
    pub fn request(&self) -> bool {
        let state = &mut *lock(&self.0);
        state.is_requested = true;
        if let Some(run) = &state.run {
            run.halt(Halt::Interrupted);
        }
        state.run.is_some()
    }

    pub fn is_requested(&self) -> bool {
        lock(&self.0).is_requested
    }

    pub fn attach(&self, run: &Arc<Run>) -> Attached {
        let state = &mut *lock(&self.0);
        if state.is_requested {
            run.halt(Halt::Interrupted);
        }
        state.run = Some(run.clone());
        Attached(self.clone())
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        lock(&self.0.0).run = None;
    }
}
