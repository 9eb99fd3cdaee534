//! Werewolf among rule-based players, models and remote agents. The rules themselves are in `divlab-werewolf`.

mod config;
mod llm;
mod lobby;
mod logs;
mod packets;
mod play;
mod ranking;
mod remote;
mod remote_players;
mod results;
mod scenario;
pub mod sheets;
mod stages;
mod tournament;
mod words;

pub use config::{for_import, for_serving, read, write_starter};
pub use lobby::Serving;
pub use scenario::Werewolf;
