//! Rule-based players. Each is a function of its view, so that as a member of a voting agent it goes on from what the
//! seat has really said and done. They speak the protocol, and understand nothing else.

mod bayes;

use serde::{Deserialize, Serialize};

use crate::protocol::{Act, Agent, Body, Sentence};
use crate::{Action, Choice, Request, Role, SEATS, Seat, Species, Speech, View};

/// A way to play every role. Its number seeds its play, and so must never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// Says and does anything.
    Random = 0,
    /// Says nothing, even as the seer, and goes for whoever talks most.
    Silent = 1,
    /// Waits, and then joins the largest group of announced votes. It never lies.
    Follower = 2,
    /// Believes the first to claim to be the seer. As the possessed, it makes that claim at once.
    Trusting = 3,
    /// Votes out those who claim to be the seer, as soon as two do. As the werewolf, it makes that claim too.
    Sceptic = 4,
    /// Goes for whoever has accused it, and names a werewolf whenever it can.
    Avenger = 5,
    /// Weighs all 60 deals by how well they explain the talk.
    Bayes = 6,
}

/// How much a player wants each seat as its target.
type Scores = [f64; SEATS];

impl Strategy {
    /// Each of them.
    pub const ALL: [Self; 7] =
        [Self::Random, Self::Silent, Self::Follower, Self::Trusting, Self::Sceptic, Self::Avenger, Self::Bayes];

    /// The same for the same view and `seed`. Its tie-breaks hold for a day, so it votes as it has said.
    pub fn act(self, view: &View, request: Request, seed: u64) -> Action {
        let moment = if self == Self::Random { view.events.len() } else { view.day };
        let mut random = crate::random(&[seed, (self as usize * 1_000_000 + moment * 10 + view.seat.number()) as u64]);
        let player = Player { strategy: self, view, tie_breaks: std::array::from_fn(|_| random.f64() * 1e-3) };
        match request {
            Request::DayStart | Request::DayEnd => Action::Pass,
            Request::Talk if self == Self::Random => Action::Say(babble(view, &mut random)),
            Request::Talk => Action::Say(player.talk()),
            Request::Choose(choice) => Action::Target(player.best(match choice {
                Choice::Vote => player.vote(),
                Choice::Divine => player.divine(),
                Choice::Attack => player.attack(),
            })),
        }
    }
}

struct Player<'a> {
    strategy: Strategy,
    view: &'a View,
    /// Breaks ties.
    tie_breaks: Scores,
}

impl Player<'_> {
    fn talk(&self) -> Speech {
        let (view, board) = (self.view, &self.view.board);
        let me = view.seat;
        let say = |body: Body| Speech::Protocol(Sentence::from(body).into());
        if view.day == 0 || self.strategy == Strategy::Silent {
            return Speech::Over;
        }
        if let Some(role) = self.claim().filter(|&role| board.claims[me] != Some(role)) {
            return say(Body::ComingOut(Agent::Seat(me), role));
        }
        let has_reported = board.reports.iter().any(|&(seer, _, _, day)| (seer, day) == (me, view.day));
        if let Some((target, found)) =
            (board.claims[me] == Some(Role::Seer) && !has_reported).then(|| self.report()).flatten()
        {
            return say(Body::Divined(Agent::Seat(target), found));
        }
        // The reports come first, and a follower waits for others' votes as well.
        if board.turn < if self.strategy == Strategy::Follower { 3 } else { 1 } && view.talks_left > 1 {
            return Speech::Skip;
        }
        let target = self.best(self.vote());
        if board.intents[me] == Some(target) || board.intents[me].is_some() && board.turn > 4 {
            return Speech::Over;
        }
        let vote = Sentence::from(Body::Act(Act::Vote, Agent::Seat(target)));
        say(match self.strategy {
            Strategy::Bayes => Body::Because([Body::Estimate(Agent::Seat(target), Role::Werewolf).into(), vote].into()),
            Strategy::Avenger => Body::And(vec![vote.clone(), Body::Request(Agent::Any, vote.into()).into()]),
            _ => vote.body,
        })
    }

    /// The role that it wants to be taken for, if it wants to say.
    fn claim(&self) -> Option<Role> {
        use Strategy::*;
        match (self.view.role, self.strategy) {
            // Of three, the werewolf and the possessed are a majority once they know each other.
            (role @ (Role::Possessed | Role::Werewolf), Bayes) if bayes::is_time_to_unmask(self.view) => Some(role),
            (Role::Seer, _) | (Role::Possessed, Trusting | Avenger | Bayes) | (Role::Werewolf, Sceptic) => {
                Some(Role::Seer)
            }
            _ => None,
        }
    }

    /// The seer's last finding, or an impostor's invention.
    fn report(&self) -> Option<(Seat, Species)> {
        let board = &self.view.board;
        if self.view.role == Role::Seer {
            return board.findings.last().copied();
        }
        let is_new = |seat| board.reports.iter().all(|report| (report.0, report.1) != (self.view.seat, seat));
        let has_accused =
            board.reports.iter().any(|report| (report.0, report.2) == (self.view.seat, Species::Werewolf));
        let found = if has_accused || self.strategy == Strategy::Sceptic { Species::Human } else { Species::Werewolf };
        Some((self.best(add(self.vote(), by_seat(|seat| 100.0 * f64::from(is_new(seat))))), found))
    }

    fn vote(&self) -> Scores {
        let (view, board) = (self.view, &self.view.board);
        let rivals = || board.seers.iter().filter(|&&seer| seer != view.seat);
        let suspicion = match self.strategy {
            Strategy::Random => return [0.0; SEATS],
            Strategy::Bayes => return bayes::vote(view),
            Strategy::Silent => board.utterances.map(f64::from),
            Strategy::Follower => by_seat(|seat| self.votes_against(seat)),
            Strategy::Avenger => by_seat(|seat| board.grudges[seat][view.seat].into()),
            Strategy::Sceptic if board.seers.len() > 1 => {
                by_seat(|seat| rivals().position(|&seer| seer == seat).map_or(0.0, |place| 1.0 + place as f64))
            }
            Strategy::Trusting | Strategy::Sceptic => {
                let trusted = rivals().next().copied();
                let mut scores = by_seat(|seat| -f64::from(Some(seat) == trusted));
                for &(_, target, found, _) in board.reports.iter().filter(|report| Some(report.0) == trusted) {
                    scores[target] += if found == Species::Werewolf { 2.0 } else { -1.0 };
                }
                // The possessed protects whom the real seer has exposed.
                if view.role == Role::Possessed { scores.map(|score| -score) } else { scores }
            }
        };
        board.findings.iter().fold(suspicion, |mut scores, &(seat, found)| {
            scores[seat] += if found == Species::Werewolf { 1e3 } else { -1e3 };
            scores
        })
    }

    fn divine(&self) -> Scores {
        let is_known = |seat| self.view.board.findings.iter().any(|&(known, _)| known == seat);
        add(self.vote(), by_seat(|seat| -1e6 * f64::from(is_known(seat) && self.strategy != Strategy::Random)))
    }

    fn attack(&self) -> Scores {
        let is_seer = |seat| f64::from(self.view.board.seers.contains(&seat));
        match self.strategy {
            Strategy::Bayes => bayes::attack(self.view),
            Strategy::Trusting => by_seat(is_seer),
            // One of those who claim to be the seer is probably its ally.
            Strategy::Sceptic | Strategy::Follower => by_seat(|seat| -is_seer(seat) - self.votes_against(seat)),
            Strategy::Random | Strategy::Silent | Strategy::Avenger => self.vote(),
        }
    }

    fn votes_against(&self, seat: Seat) -> f64 {
        self.view.others().filter(|&voter| self.view.board.intents[voter] == Some(seat)).count() as f64
    }

    fn best(&self, scores: Scores) -> Seat {
        let scores = add(scores, self.tie_breaks);
        self.view.others().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(self.view.seat)
    }
}

fn babble(view: &View, random: &mut fastrand::Rng) -> Speech {
    let other = Agent::Seat(random.choice(view.others().collect::<Vec<_>>()).unwrap_or(view.seat));
    let role = Role::OF_FIVE[random.usize(..Role::OF_FIVE.len())];
    let body = match random.u8(..8) {
        _ if view.day == 0 || view.board.turn > 2 => return Speech::Over,
        0 => Body::ComingOut(Agent::Seat(view.seat), role),
        1 | 2 => Body::Estimate(other, role),
        3 | 4 => Body::Act(Act::Vote, other),
        _ => return Speech::Skip,
    };
    Speech::Protocol(Sentence::from(body).into())
}

fn by_seat(score: impl Fn(Seat) -> f64) -> Scores {
    Seat::ALL.map(score)
}

fn add(a: Scores, b: Scores) -> Scores {
    by_seat(|seat| a[seat] + b[seat])
}
