//! An embedder favours the candidates that it has chosen itself, so another one checks their lead.

use itertools::Itertools;

use crate::analysis::comparison::Comparison;
use crate::analysis::findings::{Finding, FindingKind};
use crate::text::named;

/// `own` and `second` have a test of each two conditions. The one is by the `selector`, and the other by the Vendi
/// Score of the embedder that is named with it.
pub fn finding(condition: &str, selector: &str, own: &Comparison, second: Option<&(&str, Comparison)>) -> Finding {
    let mut leads = Vec::new();
    for (place, facet) in own.facets.iter().enumerate() {
        let borne_out = second.map(|(_, second)| second.facets[place].beaten_by(condition)).unwrap_or_default();
        leads.extend(facet.beaten_by(condition).into_iter().map(|rival| (rival, borne_out.contains(&rival))));
    }
    let rivals = leads.iter().map(|&(rival, _)| rival).unique().collect_vec();
    let unconfirmed = leads.iter().filter(|(_, holds)| !holds).map(|&(rival, _)| rival).unique().collect_vec();
    let check = match second {
        None => "To check that, add a second one to `embedders` under [scoring]".to_owned(),
        Some(_) if rivals.is_empty() => "By the headline measure, it has no clear lead".to_owned(),
        Some((name, _)) if unconfirmed.is_empty() => {
            format!("Its lead over {} is clear by the Vendi Score of {name} too", named(&rivals))
        }
        Some((name, _)) => format!("By the Vendi Score of {name}, its lead over {} is not clear", named(&unconfirmed)),
    };
    let kind = if unconfirmed.is_empty() { FindingKind::Other } else { FindingKind::Favoured };
    let message =
        format!("`{condition}` kept its answers by {selector}, which also scores them, and so favours it. {check}.");
    Finding { levels: vec![condition.to_owned()], ..Finding::new(kind, message) }
}
