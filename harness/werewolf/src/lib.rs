//! Five-player werewolf, and the logs of games of any size. It is pure and seeded, and knows nothing of models, files
//! or sockets.
//!
//! ```
//! use divlab_werewolf::{Role, Rules, Strategy, play_now};
//!
//! let game = play_now(&Rules::PROTOCOL, Role::DECK, 1, |view, request| Strategy::Bayes.act(view, request, 1));
//! assert!(game.winner().is_some());
//! ```
//!
//! This crate serves the `divlab` program, and its API may change in any release.

mod engine;
mod game;
pub mod log;
pub mod protocol;
mod rules;
mod seat;
mod strategies;
pub mod tournament;
mod view;
pub mod voting;

pub use engine::{Action, Choice, Request, play, play_now};
pub use game::{Event, Game, Living, Speech, Talk};
pub use rules::Rules;
pub use seat::{MAX_SEATS, Role, SEATS, Seat, Side, Species};
pub use strategies::Strategy;
pub use view::View;

/// A generator that depends on all of `parts`, so that no draw depends on how many came before it elsewhere.
pub fn random(parts: &[u64]) -> fastrand::Rng {
    parts.iter().fold(fastrand::Rng::with_seed(0), |mut random, part| {
        fastrand::Rng::with_seed(fastrand::Rng::with_seed(random.u64(..) ^ part).u64(..))
    })
}
