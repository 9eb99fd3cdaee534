//! What happens in a game.

use std::fmt;
use std::sync::Arc;

use crate::protocol::Sentence;
use crate::{Role, SEATS, Seat, Side, Species};

/// A game's whole record, secrets included.
#[derive(Debug, Clone, PartialEq)]
pub struct Game {
    /// By seat.
    pub roles: [Role; SEATS],
    /// In order.
    pub events: Vec<Event>,
}

/// One thing that happens.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "the fields are named for what they are")]
pub enum Event {
    /// A day begins. The first is day 0.
    Day(usize),
    Talk(Talk),
    /// A vote at a dead player is recorded, but not counted.
    Vote {
        voter: Seat,
        target: Seat,
    },
    Execution(Seat),
    /// Known only to the seer.
    Divination {
        seer: Seat,
        target: Seat,
        found: Species,
    },
    /// Known only to the werewolf.
    AttackVote {
        werewolf: Seat,
        target: Seat,
    },
    /// The night's victim, if there is one.
    Attack(Option<Seat>),
    Victory(Side),
}

/// One answer to a request to talk.
#[derive(Debug, Clone, PartialEq)]
pub struct Talk {
    /// Counts the day's talks, from 0.
    pub index: usize,
    /// From 0.
    pub turn: usize,
    /// Who speaks.
    pub seat: Seat,
    /// What is said.
    pub speech: Speech,
}

/// What a player says.
#[derive(Debug, Clone, PartialEq)]
pub enum Speech {
    /// Nothing this turn.
    Skip,
    /// Nothing more today.
    Over,
    /// A sentence of the protocol.
    Protocol(Arc<Sentence>),
    /// Natural language, on one line.
    Prose(Arc<str>),
}

impl Game {
    /// `None` if the game was not played to its end.
    pub fn winner(&self) -> Option<Side> {
        if let Some(Event::Victory(side)) = self.events.last() { Some(*side) } else { None }
    }

    /// Each event, with its day and who was alive before it.
    pub fn timeline(&self) -> impl Iterator<Item = (usize, [bool; SEATS], &Event)> {
        self.events.iter().scan((0, [true; SEATS]), |(day, alive), event| {
            let before = *alive;
            match *event {
                Event::Day(next) => *day = next,
                Event::Execution(seat) | Event::Attack(Some(seat)) => alive[seat] = false,
                _ => {}
            }
            Some((*day, before, event))
        })
    }
}

impl Speech {
    /// What `text` says. Under the protocol, text that is no sentence of it is `Skip`; elsewhere empty text is.
    pub fn of(text: &str, speaker: Seat, is_protocol: bool) -> Self {
        match text.trim() {
            "Over" => Self::Over,
            "Skip" | "" => Self::Skip,
            text if is_protocol => {
                Sentence::parse(text, speaker).map_or(Self::Skip, |sentence| Self::Protocol(sentence.into()))
            }
            text => Self::Prose(
                text.split(['\n', '\r']).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ").into(),
            ),
        }
    }

    /// Whether it is more than `Skip` or `Over`.
    pub fn is_utterance(&self) -> bool {
        !matches!(self, Self::Skip | Self::Over)
    }
}

impl fmt::Display for Speech {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skip => f.write_str("Skip"),
            Self::Over => f.write_str("Over"),
            Self::Protocol(sentence) => sentence.fmt(f),
            Self::Prose(text) => f.write_str(text),
        }
    }
}
