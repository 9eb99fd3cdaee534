//! Who plays in which game, and how often each has won.

use crate::{Role, SEATS, Seat};

/// One game's seating.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deal {
    /// By seat, each player's place in the list of entrants.
    pub entrants: [usize; SEATS],
    /// By seat.
    pub roles: [Role; SEATS],
    /// By seat, each player's place in the line-up, which stays the same through its five games.
    pub turns: [usize; SEATS],
    /// For the game's own draws.
    pub seed: u64,
}

/// An endless list of games. Each five in a row have one line-up, in which every player takes every card once.
pub struct Schedule {
    lineups: Vec<[usize; SEATS]>,
    seed: u64,
}

impl Schedule {
    /// Every set of five of the `entrants` in turn, or only those that hold `required`. Fewer than five entrants take
    /// several seats each, but `required` only one, if there is anyone else.
    pub fn mixed(entrants: usize, required: Option<usize>, seed: u64) -> Self {
        let others: Vec<usize> = (0..entrants).filter(|&entrant| Some(entrant) != required || entrants == 1).collect();
        let places = SEATS - usize::from(required.is_some());
        let groups = if others.len() >= places {
            (0..places).fold(vec![Vec::new()], |groups, _| {
                let longer = |group: &Vec<usize>| {
                    let later = others.iter().filter(|&next| group.last() < Some(next));
                    later.map(|&next| [group, &[next][..]].concat()).collect::<Vec<_>>()
                };
                groups.iter().flat_map(longer).collect()
            })
        } else {
            (0..others.len()).map(|start| others.iter().copied().cycle().skip(start).take(places).collect()).collect()
        };
        let lineups = groups
            .into_iter()
            .filter_map(|group| group.into_iter().chain(required).collect::<Vec<_>>().try_into().ok());
        let mut lineups: Vec<_> = lineups.collect();
        crate::random(&[seed]).shuffle(&mut lineups);
        Self { lineups, seed }
    }

    /// The game of that index, which does not depend on how many are played.
    pub fn deal(&self, game: usize) -> Deal {
        let block = game / SEATS;
        let players = self.lineups.get(block % self.lineups.len().max(1)).copied().unwrap_or_default();
        let mut turns = [0, 1, 2, 3, 4];
        crate::random(&[self.seed, 1, block as u64]).shuffle(&mut turns);
        let (mut random, mut cards) = (crate::random(&[self.seed, 2, game as u64]), Seat::ALL);
        random.shuffle(&mut cards);
        turns.rotate_left(game % SEATS);
        let turns = cards.map(|card| turns[card]);
        Deal {
            entrants: turns.map(|turn| players[turn]),
            turns,
            roles: cards.map(|card| Role::DECK[card]),
            seed: random.u64(..),
        }
    }
}

/// Wins, and what they are out of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Count {
    /// Seats that won.
    pub wins: u64,
    /// Seats taken.
    pub seats: u64,
    /// Games in which those were. There are fewer than seats if a team has had several seats in one game.
    pub games: u64,
}

impl Count {
    /// `None` if it has never played.
    pub fn rate(self) -> Option<f64> {
        (self.seats > 0).then(|| self.wins as f64 / self.seats as f64)
    }

    /// Wilson's 95% interval. It counts games, since the seats of one game win and lose together.
    pub fn interval(self) -> Option<(f64, f64)> {
        const Z: f64 = 1.959_963_984_540_054;
        let (rate, pull) = (self.rate()?, Z * Z / self.games as f64);
        let half_width = (pull * rate * (1.0 - rate) + pull * pull / 4.0).sqrt();
        Some((
            ((rate + pull / 2.0 - half_width) / (1.0 + pull)).max(0.0),
            ((rate + pull / 2.0 + half_width) / (1.0 + pull)).min(1.0),
        ))
    }
}

/// One team's results.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Standing {
    /// In the order of [`Role::ALL`].
    pub by_role: [Count; Role::ALL.len()],
    /// Its rate is what the contest calls Macro.
    pub total: Count,
}

impl Standing {
    /// Adds one game: each of the team's roles in it, and whether that won.
    pub fn add(&mut self, seats: impl Iterator<Item = (Role, bool)>) {
        let mut has_played = [false; Role::ALL.len()];
        for (role, has_won) in seats {
            for count in [&mut self.by_role[role as usize], &mut self.total] {
                count.seats += 1;
                count.wins += u64::from(has_won);
            }
            has_played[role as usize] = true;
        }
        self.by_role.iter_mut().zip(has_played).for_each(|(count, has_played)| count.games += u64::from(has_played));
        self.total.games += u64::from(has_played.contains(&true));
    }

    /// The mean of the rates in `roles`, or `None` if the team has not had them all. The contest's Micro takes each
    /// role once, and its Micro2 takes each card of the deck.
    pub fn mean_over(&self, roles: &[Role]) -> Option<f64> {
        Some(roles.iter().map(|&role| self.by_role[role as usize].rate()).sum::<Option<f64>>()? / roles.len() as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Kano et al.'s results for winter 2024: wins and games as possessed, seer, villager and werewolf.
    #[test]
    fn the_contests_averages_follow_from_its_counts() {
        for (counts, averages) in [
            ([(12, 28), (18, 31), (28, 57), (10, 29)], "46.90 46.13 46.73"),
            ([(16, 30), (13, 29), (34, 59), (10, 29)], "49.66 47.57 49.58"),
            ([(13, 28), (20, 31), (34, 62), (18, 30)], "56.29 56.45 56.12"),
            ([(18, 32), (14, 30), (35, 62), (12, 30)], "51.30 49.84 51.16"),
            ([(13, 31), (15, 32), (28, 60), (12, 31)], "44.16 43.55 44.17"),
            ([(12, 30), (16, 28), (29, 58), (17, 31)], "50.34 50.50 50.40"),
            ([(13, 31), (17, 29), (38, 62), (18, 30)], "56.58 55.46 56.63"),
        ] {
            let mut standing = Standing::default();
            for (role, (wins, games)) in
                [Role::Possessed, Role::Seer, Role::Villager, Role::Werewolf].into_iter().zip(counts)
            {
                (0..games).for_each(|game| standing.add([(role, game < wins)].into_iter()));
            }
            let found = [standing.total.rate(), standing.mean_over(&Role::OF_FIVE), standing.mean_over(&Role::DECK)]
                .map(|rate| format!("{:.2}", 100.0 * rate.unwrap()));
            assert_eq!(found.join(" "), averages);
        }
    }

    #[test]
    fn the_interval_equals_scipys_and_two_seats_in_a_game_do_not_narrow_it() {
        // scipy.stats.binomtest(12, 28).proportion_ci(method="wilson")
        for count in [Count { wins: 12, seats: 28, games: 28 }, Count { wins: 24, seats: 56, games: 28 }] {
            let (low, high) = count.interval().unwrap();
            assert!((low - 0.2650854712).abs() < 1e-9 && (high - 0.6092921437).abs() < 1e-9, "{low} {high}");
        }
    }

    #[test]
    fn over_a_whole_schedule_every_entrant_has_every_role_equally_often() {
        for (entrants, lineups) in [(1, 1), (2, 2), (3, 3), (5, 1), (7, 21)] {
            let (schedule, mut counts) = (Schedule::mixed(entrants, None, 1), vec![[0; 4]; entrants]);
            for deal in (0..SEATS * lineups).map(|game| schedule.deal(game)) {
                Seat::ALL.into_iter().for_each(|seat| counts[deal.entrants[seat]][deal.roles[seat] as usize] += 1);
            }
            let each = SEATS * lineups / entrants;
            assert_eq!(counts, vec![[2 * each, each, each, each]; entrants]);
        }
        for entrants in [3, 8] {
            let schedule = Schedule::mixed(entrants, Some(2), 1);
            assert!(
                (0..200).all(|game| schedule.deal(game).entrants.iter().filter(|&&entrant| entrant == 2).count() == 1)
            );
        }
    }
}
