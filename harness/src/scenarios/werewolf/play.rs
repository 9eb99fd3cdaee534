//! One game: the engine's requests, put to whoever has the seat.

use divlab_llm::{Address, AskError, Failure};
use divlab_werewolf::log::{Log, team_of};
use divlab_werewolf::tournament::Deal;
use divlab_werewolf::voting::{self, Agreement};
use divlab_werewolf::{Action, Request, SEATS, Seat, Side, Speech, Strategy, View};
use serde_json::json;

use super::lobby::Lobby;
use super::remote::Connection;
use super::tournament::{Kind, Player, Tournament};
use super::words;
use crate::models::Models;

pub(super) enum Entrant<'a> {
    One(&'a Player),
    /// Each member has a weight for each role.
    Voting {
        name: String,
        members: Vec<(&'a Player, [f64; 4])>,
    },
}

/// A game, as far as it got.
pub struct PlayedGame {
    pub id: String,
    pub log: Log,
    /// By seat.
    pub teams: [String; SEATS],
    pub stop: Option<Stop>,
    pub is_imported: bool,
    /// The actions that remote players have lost by being slow.
    pub forfeits: usize,
    /// Among the members of a voting agent, if one played.
    pub agreement: Agreement,
}

/// Why a game has no winner.
#[derive(Debug, Clone, PartialEq)]
pub enum Stop {
    /// A later run goes on with it.
    Unfinished,
    Failed(Failure),
    Aborted(String),
}

pub(super) struct Host<'a> {
    pub tournament: &'a Tournament,
    pub models: &'a Models,
    pub lobby: Option<&'a Lobby>,
}

impl Entrant<'_> {
    pub fn players(&self) -> Vec<&Player> {
        match self {
            Self::One(player) => vec![player],
            Self::Voting { members, .. } => members.iter().map(|(member, _)| *member).collect(),
        }
    }

    fn is_remote(&self) -> bool {
        matches!(self, Self::One(Player { kind: Kind::Remote, .. }))
    }
}

impl PlayedGame {
    pub fn outcome(&self) -> String {
        match (&self.stop, self.log.game.winner()) {
            (Some(Stop::Failed(failure)), _) => format!("failed, {}: {failure}", failure.kind),
            (Some(Stop::Aborted(reason)), _) => format!("aborted, since {reason}"),
            (_, None) => "unfinished".to_owned(),
            (_, Some(Side::Villager)) => "the village won".to_owned(),
            (_, Some(Side::Werewolf)) => "the wolf side won".to_owned(),
        }
    }

    pub fn imported(id: String, log: Log) -> Self {
        let stop = log.game.winner().is_none().then(|| Stop::Aborted("its log names no winner".to_owned()));
        let teams = log.connections.each_ref().map(|connection| team_of(connection).to_owned());
        Self { id, log, teams, stop, is_imported: true, forfeits: 0, agreement: Agreement::default() }
    }
}

impl From<AskError> for Stop {
    fn from(error: AskError) -> Self {
        match error {
            AskError::Failed(failure) => Self::Failed(failure),
            AskError::Unanswered => Self::Unfinished,
        }
    }
}

/// A game in progress.
struct Match<'a> {
    tournament: &'a Tournament,
    models: &'a Models,
    id: &'a str,
    seed: u64,
    connections: [String; SEATS],
    /// A remote seat has none if the game is replayed.
    lines: [Option<Connection>; SEATS],
    forfeits: usize,
    agreement: Agreement,
}

impl Host<'_> {
    /// `None` if it needs remote players and they have not come.
    pub async fn play(&self, id: String, deal: Deal, entrants: &[Entrant<'_>]) -> Option<PlayedGame> {
        let seated = deal.entrants.map(|entrant| &entrants[entrant]);
        let mut teams = seated.map(|entrant| match entrant {
            Entrant::One(Player { name, .. }) | Entrant::Voting { name, .. } => name.clone(),
        });
        let tournament = self.tournament;
        let journal_only;
        let mut game = Match {
            tournament,
            models: self.models,
            id: &id,
            seed: deal.seed,
            connections: teams.clone(),
            lines: Default::default(),
            forfeits: 0,
            agreement: Agreement::default(),
        };

        let mut remote: Vec<Seat> = Seat::ALL.into_iter().filter(|&seat| seated[seat].is_remote()).collect();
        if !remote.is_empty() {
            // The same agents, taken in the order of their names, then go through the roles in turn.
            remote.sort_by_key(|&seat| deal.turns[seat]);
            let run = &self.models.run;
            let address = Address::default().with("game", id.as_str());
            let names: Vec<String> = if let Some(names) = run.noted(&address) {
                // Its agents are gone, so no model should be paid to go on with it.
                journal_only = self.models.journal_only();
                game.models = &journal_only;
                serde_json::from_value(names).ok()?
            } else if let Some(names) =
                self.models.stand_in(|| remote.iter().map(|&seat| teams[seat].clone()).collect())
            {
                names
            } else {
                let lobby = self.lobby?;
                let agents = tokio::select! {
                    biased;
                    () = run.until_halted() => return None,
                    agents = lobby.take(remote.len()) => agents,
                };
                let names = agents.iter().map(|agent| agent.name.clone()).collect();
                run.note(&address, &json!(names)).then_some(())?;
                for (&seat, agent) in remote.iter().zip(agents) {
                    game.lines[seat] = Some(agent);
                }
                names
            };
            for (&seat, name) in remote.iter().zip(names) {
                (teams[seat], game.connections[seat]) = (team_of(&name).to_owned(), name);
            }
        }

        let act = async |view: &View, request| game.act(seated[view.seat], view, request).await;
        let (record, stop) = divlab_werewolf::play(&tournament.rules, deal.roles, deal.seed, act).await;
        let Match { connections, lines, forfeits, agreement, .. } = game;
        for (seat, line) in Seat::ALL.into_iter().zip(lines) {
            if let Some(line) = line {
                line.finish(seat, &record, &id).await;
            }
        }
        let stop = match stop {
            Some(Stop::Unfinished) if !remote.is_empty() => {
                Some(Stop::Aborted("the server stopped during it".to_owned()))
            }
            None if record.winner().is_none() => Some(Stop::Aborted("for ten days, nobody won".to_owned())),
            stop => stop,
        };
        let log = Log { game: record, connections, names: Seat::ALL.map(|seat| seat.to_string()) };
        Some(PlayedGame { id, log, teams, stop, is_imported: false, forfeits, agreement })
    }
}

impl Match<'_> {
    async fn act(&mut self, entrant: &Entrant<'_>, view: &View, request: Request) -> Result<Action, Stop> {
        let members = match entrant {
            Entrant::One(player) => return self.ask(player, view, request).await,
            Entrant::Voting { .. } if matches!(request, Request::DayStart | Request::DayEnd) => {
                return Ok(Action::Pass);
            }
            Entrant::Voting { members, .. } => members,
        };
        let mut proposals = Vec::with_capacity(members.len());
        for (member, _) in members {
            proposals.push(self.ask(member, view, request).await?);
        }
        self.agreement.add(&proposals);
        let weight = |member: usize| members[member].1[view.role as usize];
        Ok(voting::winner(&proposals, weight, &mut self.random(view, 1)).cloned().unwrap_or(Action::Pass))
    }

    async fn ask(&mut self, player: &Player, view: &View, request: Request) -> Result<Action, Stop> {
        match &player.kind {
            &Kind::Rule { strategy, noise } => {
                let strays = noise > 0.0 && self.random(view, 2).f64() < noise;
                Ok(if strays { Strategy::Random } else { strategy }.act(view, request, self.seed))
            }
            Kind::Llm(llm) => {
                let address = Address::default().with("game", self.id).with("player", player.name.as_str());
                Ok(Box::pin(llm.act(view, request, address, self.tournament, self.models)).await?)
            }
            Kind::Remote => Box::pin(self.ask_remote(view, request)).await,
        }
    }

    /// Each answer is noted in the journal before it is used, so that the game replays without the agent.
    async fn ask_remote(&mut self, view: &View, request: Request) -> Result<Action, Stop> {
        let run = &self.models.run;
        let seat = view.seat;
        let step = match request {
            Request::Choose(choice) => format!("choose({})", words::step(choice)),
            _ => "talk".to_owned(),
        };
        let address = Address::default()
            .with("game", self.id)
            .with("seat", seat.number())
            .with("event", view.events.len())
            .with("step", step.as_str());
        let is_notice = matches!(request, Request::DayStart | Request::DayEnd);
        if let Some(line) = &mut self.lines[seat] {
            let answer = tokio::select! {
                biased;
                () = run.until_halted() => return Err(Stop::Unfinished),
                answer = line.exchange(view, request, self.id, &self.tournament.rules) => answer,
            };
            if !is_notice {
                run.note(
                    &address,
                    &answer.map_or_else(|reason| json!({"failure": reason}), |text| json!({"text": text})),
                );
            }
        }
        if is_notice {
            return Ok(Action::Pass);
        }

        let Some(noted) = run.noted(&address) else {
            return self.models.stand_in(|| Strategy::Random.act(view, request, self.seed)).ok_or(Stop::Unfinished);
        };
        if let Some(reason) = noted["failure"].as_str() {
            return Err(Stop::Aborted(format!(
                "`{}` ({seat}) failed on day {}: {reason}",
                self.connections[seat], view.day
            )));
        }
        self.forfeits += usize::from(noted["text"].is_null());
        Ok(match (noted["text"].as_str(), request) {
            (Some(text), Request::Talk) => Action::Say(Speech::of(text, seat, self.tournament.rules.is_protocol)),
            (text, _) => text.and_then(Seat::named).map_or(Action::Pass, Action::Target),
        })
    }

    fn random(&self, view: &View, purpose: u64) -> fastrand::Rng {
        divlab_werewolf::random(&[self.seed, purpose, view.events.len() as u64, view.seat.number() as u64])
    }
}
