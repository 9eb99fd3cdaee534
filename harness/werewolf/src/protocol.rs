//! The talk grammar of the AIWolf protocol, version 3.6.
//!
//! A sentence is kept in its canonical form, without the subjects that are implied, so two that say the same are
//! equal.

use std::fmt;

use crate::{Role, Seat, Species};

const MAX_DEPTH: usize = 16;

/// Whom a sentence is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    /// Anyone.
    Any,
    /// One player.
    Seat(Seat),
}

/// One statement.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sentence {
    /// `None` is the speaker; or, inside another sentence, its addressee or else its subject.
    pub subject: Option<Agent>,
    /// What is said of the subject.
    pub body: Body,
}

/// The forms of a sentence, under their keywords.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the protocol's own words")]
pub enum Body {
    Estimate(Agent, Role),
    ComingOut(Agent, Role),
    Divined(Agent, Species),
    Identified(Agent, Species),
    Act(Act, Agent),
    Agree(Reference),
    Disagree(Reference),
    Request(Agent, Box<Sentence>),
    Inquire(Agent, Box<Sentence>),
    /// The reason, and then what follows from it.
    Because(Box<[Sentence; 2]>),
    Xor(Box<[Sentence; 2]>),
    And(Vec<Sentence>),
    Or(Vec<Sentence>),
    Not(Box<Sentence>),
    Day(usize, Box<Sentence>),
}

/// What is done, or was done, to an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the protocol's own words")]
pub enum Act {
    Divination,
    Vote,
    Voted,
    Attack,
    Attacked,
    Guard,
    Guarded,
}

const ACTS: [(Act, &str); 7] = [
    (Act::Divination, "DIVINATION"),
    (Act::Vote, "VOTE"),
    (Act::Voted, "VOTED"),
    (Act::Attack, "ATTACK"),
    (Act::Attacked, "ATTACKED"),
    (Act::Guard, "GUARD"),
    (Act::Guarded, "GUARDED"),
];

/// An earlier talk or whisper.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reference {
    is_whisper: bool,
    day: usize,
    index: usize,
}

impl Sentence {
    /// `None` if `text` is no sentence, or nests more than 16 deep.
    pub fn parse(text: &str, speaker: Seat) -> Option<Self> {
        let spaced = text.replace('(', " ( ").replace(')', " ) ");
        let mut words = Words(spaced.split_whitespace().peekable());
        words.sentence(Agent::Seat(speaker), 0).filter(|_| words.0.next().is_none())
    }

    /// Whether it announces, or asks for, a vote against `seat`.
    pub fn urges_vote_against(&self, seat: Seat) -> bool {
        match &self.body {
            Body::Act(Act::Vote, target) => *target == Agent::Seat(seat),
            Body::Request(_, inner) => inner.urges_vote_against(seat),
            Body::Because(parts) => parts[1].urges_vote_against(seat),
            Body::And(parts) => parts.iter().any(|part| part.urges_vote_against(seat)),
            _ => false,
        }
    }
}

impl From<Body> for Sentence {
    fn from(body: Body) -> Self {
        Self { subject: None, body }
    }
}

struct Words<'a>(std::iter::Peekable<std::str::SplitWhitespace<'a>>);

impl Words<'_> {
    fn sentence(&mut self, implied: Agent, depth: usize) -> Option<Sentence> {
        let stated = agent(self.0.peek()?).inspect(|_| _ = self.0.next());
        let subject = stated.unwrap_or(implied);
        let body = match self.0.next()? {
            "ESTIMATE" => Body::Estimate(self.agent()?, role(self.0.next()?)?),
            "COMINGOUT" => Body::ComingOut(self.agent()?, role(self.0.next()?)?),
            "DIVINED" => Body::Divined(self.agent()?, Species::named(self.0.next()?)?),
            "IDENTIFIED" => Body::Identified(self.agent()?, Species::named(self.0.next()?)?),
            "AGREE" => Body::Agree(self.reference()?),
            "DISAGREE" => Body::Disagree(self.reference()?),
            word @ ("REQUEST" | "INQUIRE") => {
                let addressee = self.agent()?;
                let form = if word == "REQUEST" { Body::Request } else { Body::Inquire };
                form(addressee, self.inner(addressee, depth)?.into())
            }
            word @ ("BECAUSE" | "XOR") => {
                let form = if word == "BECAUSE" { Body::Because } else { Body::Xor };
                form([self.inner(subject, depth)?, self.inner(subject, depth)?].into())
            }
            word @ ("AND" | "OR") => {
                let mut parts = Vec::new();
                while parts.len() < 2 || self.0.peek() == Some(&"(") {
                    parts.push(self.inner(subject, depth)?);
                }
                if word == "AND" { Body::And(parts) } else { Body::Or(parts) }
            }
            "NOT" => Body::Not(self.inner(subject, depth)?.into()),
            "DAY" => Body::Day(self.0.next()?.parse().ok()?, self.inner(subject, depth)?.into()),
            word => Body::Act(ACTS.iter().find(|(_, name)| *name == word)?.0, self.agent()?),
        };
        Some(Sentence { subject: stated.filter(|&stated| stated != implied), body })
    }

    fn inner(&mut self, implied: Agent, depth: usize) -> Option<Sentence> {
        self.0.next().filter(|&word| word == "(" && depth < MAX_DEPTH)?;
        self.sentence(implied, depth + 1).filter(|_| self.0.next() == Some(")"))
    }

    fn agent(&mut self) -> Option<Agent> {
        agent(self.0.next()?)
    }

    fn reference(&mut self) -> Option<Reference> {
        let is_whisper = self.0.next().filter(|word| ["TALK", "WHISPER"].contains(word))? == "WHISPER";
        let mut number = |prefix| self.0.next()?.strip_prefix(prefix)?.parse().ok();
        Some(Reference { is_whisper, day: number("day")?, index: number("ID:")? })
    }
}

fn agent(word: &str) -> Option<Agent> {
    if word == "ANY" { Some(Agent::Any) } else { Seat::named(word).map(Agent::Seat) }
}

fn role(word: &str) -> Option<Role> {
    Role::named(word).filter(|role| Role::OF_FIVE.contains(role))
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("ANY"),
            Self::Seat(seat) => seat.fmt(f),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} day{} ID:{}", if self.is_whisper { "WHISPER" } else { "TALK" }, self.day, self.index)
    }
}

impl fmt::Display for Sentence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined =
            |word: &str, parts: &[Self]| parts.iter().fold(word.to_owned(), |text, part| format!("{text} ({part})"));
        self.subject.iter().try_for_each(|subject| write!(f, "{subject} "))?;
        match &self.body {
            Body::Estimate(agent, role) => write!(f, "ESTIMATE {agent} {role}"),
            Body::ComingOut(agent, role) => write!(f, "COMINGOUT {agent} {role}"),
            Body::Divined(agent, species) => write!(f, "DIVINED {agent} {species}"),
            Body::Identified(agent, species) => write!(f, "IDENTIFIED {agent} {species}"),
            Body::Act(act, agent) => write!(f, "{} {agent}", ACTS[*act as usize].1),
            Body::Agree(reference) => write!(f, "AGREE {reference}"),
            Body::Disagree(reference) => write!(f, "DISAGREE {reference}"),
            Body::Request(agent, inner) => write!(f, "REQUEST {agent} ({inner})"),
            Body::Inquire(agent, inner) => write!(f, "INQUIRE {agent} ({inner})"),
            Body::Because(parts) => f.write_str(&joined("BECAUSE", &parts[..])),
            Body::Xor(parts) => f.write_str(&joined("XOR", &parts[..])),
            Body::And(parts) => f.write_str(&joined("AND", parts)),
            Body::Or(parts) => f.write_str(&joined("OR", parts)),
            Body::Not(inner) => write!(f, "NOT ({inner})"),
            Body::Day(day, inner) => write!(f, "DAY {day} ({inner})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(text: &str) -> Option<String> {
        Sentence::parse(text, Seat::ALL[0]).map(|sentence| sentence.to_string())
    }

    #[test]
    fn every_form_reads_back_as_it_is_written() {
        let acts = ACTS.map(|(_, word)| format!("{word} Agent[02]"));
        let others = [
            "ESTIMATE Agent[02] POSSESSED",
            "Agent[03] COMINGOUT Agent[03] SEER",
            "DIVINED ANY HUMAN",
            "IDENTIFIED Agent[05] WEREWOLF",
            "AGREE TALK day1 ID:12",
            "DISAGREE WHISPER day0 ID:0",
            "REQUEST ANY (VOTE Agent[04])",
            "INQUIRE Agent[02] (Agent[01] VOTED ANY)",
            "BECAUSE (DAY 1 (Agent[02] DIVINED Agent[01] WEREWOLF)) (NOT (ESTIMATE Agent[02] SEER))",
            "XOR (VOTE Agent[02]) (VOTE Agent[03])",
            "AND (VOTE Agent[02]) (VOTE Agent[03]) (OR (GUARD ANY) (ATTACK ANY))",
        ];
        for text in acts.iter().map(String::as_str).chain(others) {
            assert_eq!(canonical(text).as_deref(), Some(text));
        }
    }

    #[test]
    fn implied_subjects_are_dropped() {
        for (text, expected) in [
            ("Agent[01]  VOTE Agent[02]", "VOTE Agent[02]"),
            ("REQUEST Agent[02](Agent[02] VOTE Agent[03])", "REQUEST Agent[02] (VOTE Agent[03])"),
            (
                "Agent[04] AND (Agent[04] VOTE ANY) (Agent[01] VOTE ANY)",
                "Agent[04] AND (VOTE ANY) (Agent[01] VOTE ANY)",
            ),
        ] {
            assert_eq!(canonical(text).as_deref(), Some(expected));
        }
    }

    #[test]
    fn what_is_no_sentence_is_refused() {
        let deep = format!("{}VOTE ANY{}", "NOT (".repeat(50_000), ")".repeat(50_000));
        for text in [
            "",
            "Hello",
            "VOTE",
            "VOTE Agent[06]",
            "VOTE ANY ANY",
            "AND (VOTE ANY)",
            "NOT (VOTE ANY",
            "DIVINED ANY SEER",
            &deep,
        ] {
            assert_eq!(canonical(text), None);
        }
    }
}
