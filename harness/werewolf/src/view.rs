//! All that one seat may know.

use crate::protocol::{Act, Agent, Body, Sentence};
use crate::{Event, Role, Rules, SEATS, Seat, Species, Speech, Talk};

/// A seat's own copy of what it has been told. It has no way back to the game.
#[derive(Debug, Clone)]
pub struct View {
    /// Whose view it is.
    pub seat: Seat,
    /// That seat's role.
    pub role: Role,
    /// Today.
    pub day: usize,
    /// By seat.
    pub alive: [bool; SEATS],
    /// How much of today's allowance of talk is left.
    pub talks_left: usize,
    /// How often it has said `Skip` today since it last said anything else.
    pub skips: usize,
    /// The events that the seat has witnessed.
    pub events: Vec<Event>,
    pub(crate) board: Board,
}

/// The events, summed up for the rule-based players. Of talk, it holds only sentences of the protocol.
#[derive(Debug, Clone, Default)]
pub(crate) struct Board {
    /// The role that each has last claimed.
    pub claims: [Option<Role>; SEATS],
    /// Those who have claimed to be the seer, in that order.
    pub seers: Vec<Seat>,
    /// Who reported what of whom, and on which day.
    pub reports: Vec<(Seat, Seat, Species, usize)>,
    /// The vote that each has last announced today.
    pub intents: [Option<Seat>; SEATS],
    /// How often each has accused each, or voted against them.
    pub grudges: [[u8; SEATS]; SEATS],
    pub utterances: [u8; SEATS],
    /// The seat's own divinations.
    pub findings: Vec<(Seat, Species)>,
    /// Of the latest talk today.
    pub turn: usize,
}

impl View {
    pub(crate) fn new(seat: Seat, role: Role) -> Self {
        Self {
            seat,
            role,
            day: 0,
            alive: [true; SEATS],
            talks_left: 0,
            skips: 0,
            events: Vec::with_capacity(96),
            board: Board::default(),
        }
    }

    /// The living, but for this seat.
    pub fn others(&self) -> impl Iterator<Item = Seat> + Clone {
        Seat::ALL.into_iter().filter(|&seat| seat != self.seat && self.alive[seat])
    }

    /// The only way that anything reaches a view. What the seat may not know is passed over.
    pub(crate) fn witness(&mut self, event: &Event, rules: &Rules) {
        let may_know = match *event {
            Event::Divination { seer: seat, .. }
            | Event::AttackVote { werewolf: seat, .. }
            | Event::Guard { bodyguard: seat, .. } => seat == self.seat,
            Event::Whisper(_) => self.role == Role::Werewolf,
            Event::Vote { voter, .. } => rules.has_public_votes || voter == self.seat,
            Event::Day(_) | Event::Talk(_) | Event::Execution(_) | Event::Attack(_) | Event::Victory(_) => true,
        };
        if !may_know {
            return;
        }
        let board = &mut self.board;
        match event {
            Event::Day(day) => (self.day, board.intents, board.turn) = (*day, [None; SEATS], 0),
            Event::Talk(Talk { seat, speech, turn, .. }) => {
                board.turn = *turn;
                board.utterances[*seat] = board.utterances[*seat].saturating_add(speech.is_utterance().into());
                if let Speech::Protocol(sentence) = speech {
                    board.hear(*seat, sentence, self.day);
                }
            }
            Event::Vote { voter, target } => board.accuse(*voter, *target),
            Event::Execution(seat) | Event::Attack(Some(seat)) => self.alive[*seat] = false,
            Event::Divination { target, found, .. } => board.findings.push((*target, *found)),
            _ => {}
        }
        self.events.push(event.clone());
    }
}

impl Board {
    /// Only what speakers assert of themselves counts.
    fn hear(&mut self, speaker: Seat, sentence: &Sentence, day: usize) {
        if sentence.subject.is_some() {
            return;
        }
        match &sentence.body {
            &Body::ComingOut(Agent::Seat(seat), role) if seat == speaker => {
                self.claims[speaker] = Some(role);
                self.seers.extend((role == Role::Seer && !self.seers.contains(&speaker)).then_some(speaker));
            }
            &Body::Divined(Agent::Seat(target), found) => {
                self.seers.extend((!self.seers.contains(&speaker)).then_some(speaker));
                self.reports.push((speaker, target, found, day));
                if found == Species::Werewolf {
                    self.accuse(speaker, target);
                }
            }
            &Body::Act(Act::Vote, Agent::Seat(target)) => {
                self.intents[speaker] = Some(target);
                self.accuse(speaker, target);
            }
            &Body::Estimate(Agent::Seat(target), Role::Werewolf) => self.accuse(speaker, target),
            Body::Because(parts) => self.hear(speaker, &parts[1], day),
            Body::And(parts) => parts.iter().for_each(|part| self.hear(speaker, part, day)),
            _ => {}
        }
    }

    fn accuse(&mut self, accuser: Seat, target: Seat) {
        self.grudges[accuser][target] = self.grudges[accuser][target].saturating_add(1);
    }
}
