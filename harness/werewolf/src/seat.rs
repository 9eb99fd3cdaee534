//! Seats, roles and sides, under the contest's names.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// How many play.
pub const SEATS: usize = 5;

/// How many players a log may have. A seat's name has two digits.
pub const MAX_SEATS: usize = 99;

/// A place at the table. It indexes any list that has an item for each player.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Seat(u8);

/// What a player is dealt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Role {
    /// Has no power.
    Villager,
    /// Learns one player's species each night.
    Seer,
    /// A human with no power, who wins with the werewolf.
    Possessed,
    /// Kills one player each night after the first.
    Werewolf,
    /// Protects one player each night. Only larger games have one.
    Bodyguard,
    /// Learns the species of the executed. Only larger games have one.
    Medium,
}

/// What a divination finds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Species {
    /// All but the werewolf.
    Human,
    /// The werewolf.
    Werewolf,
}

/// Who wins together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Side {
    /// All but the werewolf and the possessed.
    Villager,
    /// The werewolf and the possessed.
    Werewolf,
}

impl Seat {
    /// Those of a game of five, in order.
    pub const ALL: [Self; SEATS] = [Self(0), Self(1), Self(2), Self(3), Self(4)];

    /// The seats of a game of so many `players`, in order.
    pub fn first(players: usize) -> impl Iterator<Item = Self> + Clone {
        (0..players.min(MAX_SEATS) as u8).map(Self)
    }

    /// The seat of that number, counted from 1, in a game of five.
    pub fn numbered(number: usize) -> Option<Self> {
        Self::ALL.get(number.checked_sub(1)?).copied()
    }

    /// The seat that is written so, as in `Agent[01]`.
    pub fn named(name: &str) -> Option<Self> {
        Self::numbered(name.strip_prefix("Agent[")?.strip_suffix(']')?.parse().ok()?)
    }

    /// From 1.
    pub fn number(self) -> usize {
        usize::from(self.0) + 1
    }
}

impl Role {
    /// Each role once.
    pub const ALL: [Self; 6] =
        [Self::Villager, Self::Seer, Self::Possessed, Self::Werewolf, Self::Bodyguard, Self::Medium];
    /// Each role of a game of five, once.
    pub const OF_FIVE: [Self; 4] = [Self::Villager, Self::Seer, Self::Possessed, Self::Werewolf];
    /// The cards of a game of five.
    pub const DECK: [Self; SEATS] = [Self::Villager, Self::Villager, Self::Seer, Self::Possessed, Self::Werewolf];

    /// The role that is written so, as in `SEER`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.to_string() == name)
    }

    /// As it is divined, and counted for victory.
    pub fn species(self) -> Species {
        if self == Self::Werewolf { Species::Werewolf } else { Species::Human }
    }

    /// With whom it wins.
    pub fn side(self) -> Side {
        if matches!(self, Self::Possessed | Self::Werewolf) { Side::Werewolf } else { Side::Villager }
    }
}

impl Species {
    /// The species that is written so, as in `HUMAN`.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Human, Self::Werewolf].into_iter().find(|species| species.to_string() == name)
    }
}

impl<T> Index<Seat> for [T; SEATS] {
    type Output = T;

    fn index(&self, seat: Seat) -> &T {
        &self[usize::from(seat.0)]
    }
}

impl<T> Index<Seat> for Vec<T> {
    type Output = T;

    fn index(&self, seat: Seat) -> &T {
        &self[usize::from(seat.0)]
    }
}

impl<T> IndexMut<Seat> for [T; SEATS] {
    fn index_mut(&mut self, seat: Seat) -> &mut T {
        &mut self[usize::from(seat.0)]
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Agent[{:02}]", self.number())
    }
}

macro_rules! display_as_serialised {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_serialised!(Role, Species, Side);
