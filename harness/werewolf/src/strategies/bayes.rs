//! Bayesian estimation of roles: P(deal | evidence) ∝ Π P(each piece | deal), over all 60 deals.
//!
//! The likelihoods are rough guesses at how other players behave. None is 0, since others may play badly.

use super::{Scores, by_seat};
use crate::{Role, SEATS, Seat, Species, View};

/// By role, in the order of [`Role::OF_FIVE`]: the chance of claiming to be the seer.
const CLAIMS_SEER: [f64; 4] = [0.02, 0.9, 0.6, 0.15];
const SEER_LIES: f64 = 0.005;
const IMPOSTOR_FINDS_WEREWOLF: f64 = 0.65;
const VILLAGER_UNMASKS: f64 = 0.05;
/// How much likelier the true seer is to be accused by the wolf side than by a villager.
const HOSTILITY: f64 = 1.6;

/// For each seat, the chance of each role.
fn beliefs(view: &View) -> [[f64; 4]; SEATS] {
    let (mut beliefs, mut total) = ([[0.0; 4]; SEATS], 0.0);
    for werewolf in Seat::ALL.into_iter().filter(|&seat| view.alive[seat]) {
        for seer in Seat::ALL.into_iter().filter(|&seat| seat != werewolf) {
            for possessed in Seat::ALL.into_iter().filter(|&seat| seat != werewolf && seat != seer) {
                let mut deal = [Role::Villager; SEATS];
                (deal[werewolf], deal[seer], deal[possessed]) = (Role::Werewolf, Role::Seer, Role::Possessed);
                let is_possible = deal[view.seat] == view.role
                    && view.board.findings.iter().all(|&(seat, found)| deal[seat].species() == found);
                if is_possible {
                    let weight = likelihood(view, &deal, seer);
                    Seat::ALL.into_iter().for_each(|seat| beliefs[seat][deal[seat] as usize] += weight);
                    total += weight;
                }
            }
        }
    }
    beliefs.map(|chances| chances.map(|chance| chance / f64::max(total, f64::MIN_POSITIVE)))
}

fn likelihood(view: &View, deal: &[Role; SEATS], seer: Seat) -> f64 {
    let board = &view.board;
    let mut likelihood = 1.0;
    for seat in Seat::ALL.into_iter().filter(|&seat| seat != view.seat) {
        let claims_seer = CLAIMS_SEER[deal[seat] as usize];
        likelihood *= if board.seers.contains(&seat) { claims_seer } else { 1.0 - claims_seer };
        if matches!(board.claims[seat], Some(role @ (Role::Possessed | Role::Werewolf)) if role != deal[seat]) {
            likelihood *= VILLAGER_UNMASKS;
        }
        if board.grudges[seat][seer] > 0 && deal[seat] != Role::Villager {
            likelihood *= HOSTILITY;
        }
    }
    for &(reporter, target, found, _) in board.reports.iter().filter(|report| report.0 != view.seat) {
        likelihood *= match (reporter == seer, found) {
            (true, _) if deal[target].species() == found => 1.0,
            (true, _) => SEER_LIES,
            (false, Species::Werewolf) => IMPOSTOR_FINDS_WEREWOLF,
            (false, Species::Human) => 1.0 - IMPOSTOR_FINDS_WEREWOLF,
        };
    }
    likelihood
}

pub(super) fn vote(view: &View) -> Scores {
    let beliefs = beliefs(view);
    let chance = |seat: Seat, role: Role| beliefs[seat][role as usize];
    let support = |seat| view.others().filter(|&voter| view.board.intents[voter] == Some(seat)).count() as f64;
    by_seat(|seat| match view.role {
        Role::Possessed => 0.1 * support(seat) - chance(seat, Role::Werewolf),
        // Whoever else is likeliest to be executed, if that is not its ally.
        Role::Werewolf => support(seat) - 0.5 * chance(seat, Role::Possessed),
        _ => chance(seat, Role::Werewolf) + 0.03 * support(seat),
    })
}

pub(super) fn attack(view: &View) -> Scores {
    beliefs(view).map(|chances| chances[Role::Seer as usize] - chances[Role::Possessed as usize])
}

/// With three left, the possessed shows itself, and the werewolf answers.
pub(super) fn is_time_to_unmask(view: &View) -> bool {
    let has_ally = view.others().any(|seat| view.board.claims[seat] == Some(Role::Possessed));
    view.others().count() == 2 && (view.role == Role::Possessed || has_ally)
}
