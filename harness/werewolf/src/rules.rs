//! The two rule sets.

/// What differs between rule sets. Roles, phases and victory do not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    /// Whether talk is in the protocol's grammar. Anything else then counts as `Skip`, `Skip` uses up no
    /// allowance, `Over` holds for one turn, and the order of speaking changes with every turn.
    pub is_protocol: bool,
    /// Each player's allowance for one day.
    pub talks_per_day: usize,
    /// In a turn, each living player is asked once.
    pub turns_per_day: usize,
    /// The day's talk ends after so many turns in a row in which nobody says anything.
    pub silent_turns: Option<usize>,
    /// A `Skip` after so many in a row is `Over`.
    pub max_skips: Option<usize>,
    /// Prose is cut to so many characters, and as many again after an `@` and a player's name.
    pub max_length: Option<usize>,
    /// How often a tied vote is held again, before one of its leaders is drawn.
    pub revotes: usize,
    /// Whether players learn who voted for whom.
    pub has_public_votes: bool,
}

impl Rules {
    /// Those of the AIWolf protocol division.
    pub const PROTOCOL: Self = Self {
        is_protocol: true,
        talks_per_day: 10,
        turns_per_day: 20,
        silent_turns: Some(3),
        max_skips: None,
        max_length: None,
        revotes: 1,
        has_public_votes: true,
    };

    /// Those of its natural-language division in winter 2024.
    pub const CONTEST: Self = Self {
        is_protocol: false,
        talks_per_day: 5,
        silent_turns: None,
        revotes: 0,
        has_public_votes: false,
        ..Self::PROTOCOL
    };
}
