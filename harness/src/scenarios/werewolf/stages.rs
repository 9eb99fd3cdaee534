//! Tournaments; and, for the voting agent, calibration, pruning and evaluation in turn.

use std::collections::BTreeMap;

use divlab_llm::Address;
use divlab_werewolf::tournament::{Schedule, Standing};
use divlab_werewolf::voting::{self, Agreement, Weighting};
use divlab_werewolf::{Role, Seat, Side};
use futures::{FutureExt, StreamExt, stream};
use rayon::prelude::*;

use super::play::{Entrant, Host};
use super::{Kind, Lineup, Lobby, Plan, Played, Stop, Voting};
use crate::scenarios::Caller;
use crate::terminal::{self, Progress};

/// Rule-based games are summed up so many at a time, since few of them are kept.
const CHUNK: usize = 2000;

/// Games with models that are open at once. Each has one call in flight.
const OPEN_GAMES: usize = 32;

#[derive(Default)]
pub struct Results {
    pub stages: Vec<Stage>,
    pub ensemble: Option<Ensemble>,
}

#[derive(Default)]
pub struct Stage {
    pub name: String,
    pub planned: usize,
    /// The games that have a winner. Only they count anywhere.
    pub finished: usize,
    pub village_wins: usize,
    /// By team.
    pub standings: BTreeMap<String, Standing>,
    /// The games that are kept whole, and all that have stopped.
    pub games: Vec<Played>,
    agreement: Agreement,
}

/// The members of the voting agent.
pub struct Ensemble {
    pub names: Vec<String>,
    /// In calibration.
    pub standings: Vec<Standing>,
    pub agreement: Vec<Vec<f64>>,
    /// For each, the member that it is dropped for, if it is.
    pub dropped_for: Vec<Option<usize>>,
}

impl Stage {
    pub fn of(name: &str, games: Vec<Played>) -> Self {
        let mut stage = Self { name: name.to_owned(), planned: games.len(), ..Self::default() };
        games.into_iter().for_each(|played| stage.add(played, usize::MAX));
        stage
    }

    /// The games that a later run has yet to play.
    pub fn unfinished(&self) -> usize {
        let ended = self.games.iter().filter(|game| matches!(game.stop, Some(Stop::Failed(_) | Stop::Aborted(_))));
        self.planned - self.finished - ended.count()
    }

    fn add(&mut self, played: Played, kept: usize) {
        let Played { teams, log, .. } = &played;
        if let Some(winner) = log.game.winner() {
            self.finished += 1;
            self.village_wins += usize::from(winner == Side::Villager);
            self.agreement.merge(&played.agreement);
            for (index, team) in teams.iter().enumerate().filter(|&(index, team)| !teams[..index].contains(team)) {
                let roles =
                    Seat::ALL[index..].iter().filter(|&&seat| teams[seat] == *team).map(|&seat| log.game.roles[seat]);
                self.standings.entry(team.clone()).or_default().add(roles.map(|role| (role, role.side() == winner)));
            }
        }
        if self.games.len() < kept || played.stop.is_some() {
            self.games.push(played);
        }
    }
}

pub async fn run(plan: &Plan, caller: &Caller<'_>, lobby: Option<&Lobby>) -> Results {
    let host = Host { plan, caller, lobby };
    if let Some(voting) = &plan.voting {
        return host.vote(voting).await;
    }
    let entrants: Vec<Entrant> = plan.players.iter().map(Entrant::One).collect();
    let mut results = Results::default();
    if plan.lineup == Lineup::Mixed {
        let schedule = Schedule::mixed(entrants.len(), None, host.seed("tournament"));
        results.stages.push(host.stage("tournament", &entrants, &schedule, plan.games).await);
    } else {
        for player in &plan.players {
            let (name, schedule) =
                (format!("self-play-{}", player.name), Schedule::mixed(1, None, host.seed("self-play")));
            results.stages.push(host.stage(&name, &[Entrant::One(player)], &schedule, plan.games).await);
        }
    }
    results
}

impl Host<'_> {
    /// Each stage rests on the one before, so none starts until that is whole.
    async fn vote(&self, voting: &Voting) -> Results {
        let players = &self.plan.players;
        let with_voting = |weighting: Weighting, weights: Vec<(usize, [f64; 4])>| {
            let members =
                weights.into_iter().map(|(member, rates)| (&players[member], rates.map(|rate| weighting.weight(rate))));
            players
                .iter()
                .map(Entrant::One)
                .chain([Entrant::Voting { name: format!("voting ({weighting})"), members: members.collect() }])
                .collect::<Vec<_>>()
        };
        let mut results = Results::default();

        let (entrants, schedule) = (
            Vec::from_iter(players.iter().map(Entrant::One)),
            Schedule::mixed(players.len(), None, self.seed("calibration")),
        );
        results.stages.push(self.stage("calibration", &entrants, &schedule, voting.calibration_games).await);
        if results.stages[0].unfinished() > 0 {
            return results;
        }
        let names: Vec<String> = voting.members.iter().map(|&member| players[member].name.clone()).collect();
        let standings: Vec<Standing> =
            names.iter().map(|name| results.stages[0].standings.get(name).copied().unwrap_or_default()).collect();
        // A role that a member has never had tells nothing for or against it.
        let rates = standings
            .iter()
            .map(|standing| Role::ALL.map(|role| standing.by_role[role as usize].rate().unwrap_or(0.5)));
        let weights: Vec<(usize, [f64; 4])> = voting.members.iter().copied().zip(rates).collect();

        let schedule = Schedule::mixed(players.len() + 1, Some(players.len()), self.seed("pruning"));
        let pruning = self
            .stage("pruning", &with_voting(Weighting::Unweighted, weights.clone()), &schedule, voting.pruning_games)
            .await;
        let (agreement, is_whole) = (pruning.agreement.matrix(), pruning.unfinished() == 0 && pruning.finished > 0);
        results.stages.push(pruning);
        if !is_whole {
            return results;
        }
        let strengths: Vec<f64> = standings.iter().map(|standing| standing.total.rate().unwrap_or(0.0)).collect();
        let dropped_for = voting::prune(&agreement, &strengths, voting.prune_at);
        let kept: Vec<_> = weights
            .into_iter()
            .zip(&dropped_for)
            .filter(|(_, dropped)| dropped.is_none())
            .map(|(member, _)| member)
            .collect();
        results.ensemble = Some(Ensemble { names, standings, agreement, dropped_for });

        // Every weighting gets the same deals.
        let schedule = Schedule::mixed(players.len() + 1, None, self.seed("evaluation"));
        for &weighting in &voting.weightings {
            results.stages.push(
                self.stage(&weighting.to_string(), &with_voting(weighting, kept.clone()), &schedule, self.plan.games)
                    .await,
            );
        }
        results
    }

    async fn stage(&self, name: &str, entrants: &[Entrant<'_>], schedule: &Schedule, games: usize) -> Stage {
        let mut stage = Stage { name: name.to_owned(), planned: games, ..Stage::default() };
        let play = |index: usize| self.play(format!("{name}-{}", index + 1), schedule.deal(index), entrants);
        let progress = Progress::new(name, games as u64, "games");
        if entrants.iter().flat_map(Entrant::players).all(|player| matches!(player.kind, Kind::Rule { .. })) {
            for start in (0..games).step_by(CHUNK).take_while(|_| self.caller.run.halted().is_none()) {
                let played: Vec<Played> = (start..games.min(start + CHUNK))
                    .into_par_iter()
                    .filter_map(|index| play(index).now_or_never()?)
                    .collect();
                progress.advance(played.len() as u64);
                played.into_iter().for_each(|played| stage.add(played, self.plan.kept_games));
            }
            return stage;
        }

        // Remote agents play one game after another.
        let open = if self.plan.has_remote_players() { 1 } else { OPEN_GAMES };
        let mut games = stream::iter(0..games).map(play).buffered(open);
        while let Some(Some(played)) = games.next().await {
            if self.lobby.is_some() {
                terminal::note(format!("{}: {}", played.id, played.outcome()));
            }
            progress.advance(1);
            stage.add(played, usize::MAX);
        }
        stage
    }

    fn seed(&self, stage: &str) -> u64 {
        Address::default().with("stage", stage).seed(self.plan.seed).into()
    }
}

impl Played {
    pub fn outcome(&self) -> String {
        match (&self.stop, self.log.game.winner()) {
            (Some(Stop::Failed(failure)), _) => format!("failed, {}: {failure}", failure.kind),
            (Some(Stop::Aborted(reason)), _) => format!("aborted, since {reason}"),
            (_, None) => "unfinished".to_owned(),
            (_, Some(Side::Villager)) => "the village won".to_owned(),
            (_, Some(Side::Werewolf)) => "the wolf side won".to_owned(),
        }
    }
}
