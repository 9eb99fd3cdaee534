//! Tournaments; and, for the voting agent, calibration, pruning and evaluation in turn.

use std::cell::RefCell;
use std::collections::BTreeMap;

use divlab_llm::Address;
use divlab_werewolf::tournament::{Schedule, Standing};
use divlab_werewolf::voting::{self, Agreement, Weighting};
use divlab_werewolf::{Role, Side};
use futures::FutureExt;
use itertools::Itertools;
use rayon::prelude::*;

use super::lobby::Lobby;
use super::play::{Entrant, Host, PlayedGame, Stop};
use super::tournament::{CALIBRATION, Lineup, MIXED, PRUNING, Player, Tournament, Voting, game_id};
use crate::run::Context;

/// Rule-based games are summed up this many at a time, since few of them are kept.
const CHUNK: usize = 2000;

/// By team.
pub type Standings = BTreeMap<String, Standing>;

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
    /// The cards of each game, in order.
    pub deck: Vec<Role>,
    pub standings: Standings,
    /// The voting agent's team, if this stage evaluates it.
    pub voting_team: Option<String>,
    /// Over only the games that the voting agent has played in.
    pub beside_voting: Standings,
    /// The games that are kept whole, and all that have stopped.
    pub games: Vec<PlayedGame>,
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

/// Plays the stages of one tournament.
struct Organiser<'a> {
    tournament: &'a Tournament,
    context: &'a Context,
    lobby: Option<&'a Lobby>,
}

impl Results {
    /// Rates of games with different cards mean different things, so each deck has a stage of its own.
    pub fn imported(games: Vec<PlayedGame>) -> Self {
        let by_deck =
            games.into_iter().into_group_map_by(|game| game.log.game.roles.iter().copied().sorted().collect_vec());
        let sizes = by_deck.keys().counts_by(Vec::len);
        let stage = |(deck, games): (Vec<Role>, Vec<PlayedGame>)| {
            let name = if deck == Role::DECK {
                "imported".to_owned()
            } else if sizes[&deck.len()] == 1 {
                format!("imported ({} players)", deck.len())
            } else {
                let cards = deck.iter().dedup_with_count().map(|(cards, role)| format!("{cards} {role}")).join(", ");
                format!("imported ({})", cards.to_lowercase())
            };
            let mut stage = Stage { name, planned: games.len(), deck, ..Stage::default() };
            games.into_iter().for_each(|played| stage.add(played, usize::MAX));
            stage
        };
        let stages = by_deck.into_iter().sorted_by_key(|(deck, _)| (deck.len(), deck.clone())).map(stage);
        Self { stages: stages.collect(), ensemble: None }
    }

    /// The games that were played to their end, and are kept whole.
    pub fn finished(&self) -> impl Iterator<Item = &PlayedGame> {
        self.stages.iter().flat_map(|stage| &stage.games).filter(|game| game.stop.is_none())
    }
}

impl Stage {
    /// Each role of its deck, once.
    pub fn roles(&self) -> Vec<Role> {
        self.deck.iter().copied().dedup().collect()
    }

    /// The games that a later run has yet to play.
    pub fn unfinished(&self) -> usize {
        let ended = self.games.iter().filter(|game| matches!(game.stop, Some(Stop::Failed(_) | Stop::Aborted(_))));
        self.planned - self.finished - ended.count()
    }

    fn add(&mut self, played: PlayedGame, kept: usize) {
        let PlayedGame { teams, log, .. } = &played;
        if let Some(winner) = log.game.winner() {
            self.finished += 1;
            self.village_wins += usize::from(winner == Side::Villager);
            self.agreement.merge(&played.agreement);
            let has_voting = self.voting_team.as_ref().is_some_and(|team| teams.contains(team));
            for (_, team) in teams.iter().enumerate().filter(|&(index, team)| !teams[..index].contains(team)) {
                let roles = teams.iter().zip(&log.game.roles).filter(|(other, _)| *other == team);
                let seats = roles.map(|(_, &role)| (role, role.side() == winner));
                if has_voting {
                    self.beside_voting.entry(team.clone()).or_default().add(seats.clone());
                }
                self.standings.entry(team.clone()).or_default().add(seats);
            }
        }
        if self.games.len() < kept || played.stop.is_some() {
            self.games.push(played);
        }
    }
}

pub async fn run(tournament: &Tournament, context: &Context, lobby: Option<&Lobby>) -> Results {
    let organiser = Organiser { tournament, context, lobby };
    if let Some(voting) = &tournament.voting {
        return organiser.vote(voting).await;
    }
    let entrants: Vec<Entrant> = tournament.players.iter().map(Entrant::One).collect();
    let mut results = Results::default();
    if tournament.lineup == Lineup::Mixed {
        let schedule = Schedule::mixed(entrants.len(), None, organiser.seed("tournament"));
        results.stages.push(organiser.stage(MIXED, &entrants, &schedule, tournament.games).await);
    } else {
        for player in &tournament.players {
            let name = player.self_play_stage();
            let schedule = Schedule::mixed(1, None, organiser.seed("self-play"));
            results.stages.push(organiser.stage(&name, &[Entrant::One(player)], &schedule, tournament.games).await);
        }
    }
    results
}

impl Organiser<'_> {
    /// Each stage rests on the one before, so none starts until that is whole.
    async fn vote(&self, voting: &Voting) -> Results {
        let players = &self.tournament.players;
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

        let entrants: Vec<Entrant> = players.iter().map(Entrant::One).collect();
        let schedule = Schedule::mixed(players.len(), None, self.seed("calibration"));
        results.stages.push(self.stage(CALIBRATION, &entrants, &schedule, voting.calibration_games).await);
        if results.stages[0].unfinished() > 0 {
            return results;
        }
        let names: Vec<String> = voting.members.iter().map(|&member| players[member].name.clone()).collect();
        let standings: Vec<Standing> =
            names.iter().map(|name| results.stages[0].standings.get(name).copied().unwrap_or_default()).collect();
        // A role that a member has never had tells nothing for or against it.
        let rates = standings
            .iter()
            .map(|standing| Role::OF_FIVE.map(|role| standing.by_role[role as usize].rate().unwrap_or(0.5)));
        let weights: Vec<(usize, [f64; 4])> = voting.members.iter().copied().zip(rates).collect();

        let schedule = Schedule::mixed(players.len() + 1, Some(players.len()), self.seed("pruning"));
        let pruning = self
            .stage(PRUNING, &with_voting(Weighting::Unweighted, weights.clone()), &schedule, voting.pruning_games)
            .await;
        let agreement = pruning.agreement.matrix();
        let is_whole = pruning.unfinished() == 0 && pruning.finished > 0;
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
                self.stage(
                    &weighting.to_string(),
                    &with_voting(weighting, kept.clone()),
                    &schedule,
                    self.tournament.games,
                )
                .await,
            );
        }
        results
    }

    async fn stage(&self, name: &str, entrants: &[Entrant<'_>], schedule: &Schedule, games: usize) -> Stage {
        let voting = entrants.iter().find(|entrant| matches!(entrant, Entrant::Voting { .. }));
        let voting_team = voting.filter(|_| name != PRUNING).map(|entrant| entrant.name().to_owned());
        let deck = Role::DECK.into();
        let mut stage = Stage { name: name.to_owned(), planned: games, deck, voting_team, ..Stage::default() };
        let Self { tournament, context, lobby } = *self;
        let host = Host { tournament, models: &context.models, lobby };
        let play = |index: usize| host.play(game_id(name, index), schedule.deal(index), entrants);
        let mut progress = context.events.progress(name, games, "games");
        if !entrants.iter().flat_map(Entrant::players).any(Player::has_words) {
            for start in (0..games).step_by(CHUNK).take_while(|_| context.models.run.halted().is_none()) {
                let played: Vec<PlayedGame> = (start..games.min(start + CHUNK))
                    .into_par_iter()
                    .filter_map(|index| play(index).now_or_never()?)
                    .collect();
                progress.advance(played.len());
                played.into_iter().for_each(|played| stage.add(played, self.tournament.kept_games));
            }
            return stage;
        }

        // The voting agent needs every game of the stages before its own.
        let is_held = |&index: &usize| {
            tournament.voting.is_some()
                || context.share.holds(&Address::default().with("game", game_id(name, index).as_str()))
        };
        let held: Vec<usize> = (0..games).filter(is_held).collect();
        stage.planned = held.len();
        let progress = RefCell::new(progress);
        let play_and_report = async |index| {
            let played = play(index).await?;
            if lobby.is_some() {
                context.events.note(format!("{}: {}", played.id, played.outcome()));
            }
            progress.borrow_mut().advance(1);
            Some(played)
        };
        if tournament.has_remote_players() {
            // Remote agents play one game after another.
            for index in held {
                let Some(played) = play_and_report(index).await else { break };
                stage.add(played, usize::MAX);
            }
        } else {
            for played in context.each(held, play_and_report).await.into_iter().flatten() {
                stage.add(played, usize::MAX);
            }
        }
        stage
    }

    fn seed(&self, stage: &str) -> u64 {
        Address::default().with("stage", stage).seed(self.tournament.seed).into()
    }
}
