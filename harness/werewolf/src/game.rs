//! What happens in a game.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use crate::protocol::Sentence;
use crate::{Role, Rules, Seat, Side, Species, View};

/// A game's whole record, secrets included.
#[derive(Debug, Clone, PartialEq)]
pub struct Game {
    /// By seat.
    pub roles: Vec<Role>,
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
    /// Heard only by the werewolves, of which larger games have several.
    Whisper(Talk),
    /// Known only to the bodyguard.
    Guard {
        bodyguard: Seat,
        target: Seat,
    },
    /// The night's victim, if there is one.
    Attack(Option<Seat>),
    Victory(Side),
}

/// By seat, whether a player is alive.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Living {
    /// A bit for each seat.
    dead: u128,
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

    /// The seats, in order.
    pub fn seats(&self) -> impl Iterator<Item = Seat> + Clone + use<> {
        Seat::first(self.roles.len())
    }

    /// Each event, with its day and who was alive before it.
    pub fn timeline(&self) -> impl Iterator<Item = (usize, Living, &Event)> {
        self.events.iter().scan((0, Living::default()), |(day, alive), event| {
            let before = *alive;
            if let Event::Day(next) = *event {
                *day = next;
            }
            *alive = alive.after(event);
            Some((*day, before, event))
        })
    }

    /// Who is alive at the end.
    pub fn survivors(&self) -> Living {
        self.events.iter().fold(Living::default(), Living::after)
    }

    /// All that `seat` has been told, in a game of five.
    pub fn view_of(&self, seat: Seat, rules: &Rules) -> View {
        let mut view = View::new(seat, self.roles[seat]);
        for event in &self.events {
            view.witness(event, rules);
        }
        view
    }
}

impl Living {
    /// Without the player that `event` kills, if it kills one.
    pub fn after(self, event: &Event) -> Self {
        match event {
            Event::Execution(seat) | Event::Attack(Some(seat)) => Self { dead: self.dead | 1 << seat.number() },
            _ => self,
        }
    }
}

impl Index<Seat> for Living {
    type Output = bool;

    fn index(&self, seat: Seat) -> &bool {
        if self.dead & 1 << seat.number() == 0 { &true } else { &false }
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
