//! What each condition gives for its cost.

use indicatif::HumanCount;
use itertools::Itertools;
use statrs::statistics::Statistics;

use super::headline::Headline;
use crate::analysis::comparison::{Comparison, Design, Facet, place};
use crate::analysis::contrast::FEW_UNITS;
use crate::analysis::figures::curves::{Along, Curves};
use crate::analysis::measures::{Measure, Reads};
use crate::analysis::report::Section;
use crate::study::condition::Origin;
use crate::study::episode::Episode;
use crate::study::played::PlayedStudy;
use crate::text::{dollars, number};

const ABOUT: &str = "A ring marks each condition that no other beats: none scores higher for the same cost or less. \
    That goes by the means alone, so look at the intervals too.";

/// A cost of up to this many times the lowest is as good as that, and the higher score decides.
const SAME_COST: f64 = 1.05;

pub struct Costs<'a> {
    episodes: &'a [Episode],
    /// The conditions that are charged for the call for perspectives. If all need it, none is.
    charged: Vec<&'a str>,
}

impl<'a> Costs<'a> {
    pub fn of(PlayedStudy { study, episodes, .. }: &'a PlayedStudy) -> Self {
        let called = study.grid.conditions.iter().filter(|it| !matches!(it.origin, Origin::Supplied(_)));
        let (needing, free): (Vec<_>, Vec<_>) = called.partition(|condition| condition.needs_perspectives());
        Self { episodes, charged: needing.iter().filter(|_| !free.is_empty()).map(|it| it.name.as_str()).collect() }
    }

    /// The headline measure against cost. There is none unless two conditions have a cost.
    pub fn section(&self, headline: &Headline) -> Option<Section> {
        let (design, currency) = (&headline.comparison.design, currency(&headline.comparison)?);
        let marks = headline.marks(|facet, condition| {
            let (_, cost) = self.means(facet, currency, design).into_iter().find(|(level, _)| *level == condition)?;
            Some((cost, condition.to_owned()))
        });
        let along = if currency == Measure::Cost { Along::Dollars } else { Along::Tokens };
        let figure = (!marks.iter().map(|mark| &mark.series).all_equal()).then(|| Curves {
            covered: "All rounds. Ringed: none scores higher at that cost or less.".to_owned(),
            has_frontier: true,
            ..headline.curves(format!("{} against cost", design.measure.title()), marks, along)
        })?;
        let shared = if self.charged.is_empty() {
            "The one call for perspectives, which conditions share, is not counted."
        } else {
            "A condition that needs perspectives is charged for the call that writes them, which the tables leave out."
        };
        Some(Section {
            paragraphs: vec![format!("{ABOUT} {shared}")],
            curves: vec![("frontier".to_owned(), figure)],
            ..Section::titled("For the money")
        })
    }

    /// Names the cheapest condition on the frontier that is not clearly worse than the best, for the last model and k,
    /// unless the best clearly beats them all. `all_pairs` has a test of each two conditions.
    pub fn sentence(&self, all_pairs: &Comparison) -> Option<String> {
        let facet = all_pairs.facets.iter().rfind(|facet| facet.fewest_units() >= FEW_UNITS)?;
        let (currency, best) = (currency(all_pairs)?, facet.leader()?);
        let (costs, worse) = (self.means(facet, currency, &all_pairs.design), facet.beaten_by(best));
        let near = costs.iter().filter(|(level, _)| !worse.contains(level)).collect_vec();
        let &&(_, of_best) = near.iter().find(|(level, _)| *level == best).filter(|_| near.len() > 1)?;
        let score = |level: &str| facet.means.iter().find(|it| it.level == level).map(|it| it.estimate().value);
        // A condition may escape a clear verdict only by being noisy, while a cheaper one scores higher.
        let is_beaten =
            |&(level, cost): &(&str, f64)| costs.iter().any(|it| it.1 <= cost && score(it.0) > score(level));
        let unbeaten = near.iter().filter(|it| !is_beaten(it)).sorted_by(|a, b| a.1.total_cmp(&b.1)).collect_vec();
        let &&&(cheapest, cost) = unbeaten
            .iter()
            .dedup_by(|a, b| score(a.0) == score(b.0))
            .take_while(|it| it.1 <= SAME_COST * unbeaten[0].1)
            .last()?;
        let [own, highest] = [cheapest, best].map(|level| number(score(level), 2));
        let shared = if self.charged.is_empty() { "" } else { ", counting any call for perspectives" };
        let place = if all_pairs.facets.len() > 1 { place([facet.within]) } else { String::new() };
        let (amount, unit): (fn(f64) -> String, _) = match currency {
            Measure::Cost => (|amount| dollars(Some(1000.0 * amount)), "for 1,000 questions"),
            _ => (|amount| HumanCount(amount.round() as u64).to_string(), "tokens a question"),
        };
        Some(if cheapest != best {
            format!(
                "The cheapest that is not clearly worse than `{best}`{place}, and that no other beats for the money, is \
                 `{cheapest}`: it scores {own} against {highest}, at {} {unit} against {}{shared}.",
                amount(cost),
                amount(of_best)
            )
        } else {
            format!(
                "Of those that are not clearly worse{place}, `{best}` is also the best for the money, at {} {unit}{shared}.",
                amount(of_best)
            )
        })
    }

    /// What an episode of each condition takes.
    fn means<'f>(&self, facet: &Facet<'f>, currency: Measure, design: &Design) -> Vec<(&'f str, f64)> {
        let own = self.episodes.iter().filter(|it| facet.within == Some((&it.id.model, it.id.k)));
        let shared = own.filter_map(|episode| match (currency, episode.on_perspectives?) {
            (Measure::Cost, spent) => spent.dollars,
            (_, spent) => spent.tokens.map(|tokens| tokens as f64),
        });
        let shared = Some(shared.mean()).filter(|mean| mean.is_finite()).unwrap_or(0.0);
        let whole = |(level, cost)| (level, if self.charged.contains(&level) { cost + shared } else { cost });
        facet.means_of(currency, design).into_iter().map(whole).collect()
    }
}

/// Dollars if every condition that took tokens has a price, and else tokens. A cost is not held against itself.
fn currency(Comparison { design, facets }: &Comparison) -> Option<Measure> {
    let mut called =
        facets.iter().flat_map(|facet| &facet.sets).filter(|set| set.values.get(Measure::Tokens).is_some());
    let are_priced = called.all(|set| set.values.get(Measure::Cost).is_some_and(|cost| cost > 0.0));
    (design.measure.definition().reads != Reads::Usage).then_some(if are_priced {
        Measure::Cost
    } else {
        Measure::Tokens
    })
}
