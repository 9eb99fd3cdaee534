//! What can be measured of a set of texts. Each measure is a file with its [`Definition`], and a line in the list below.

mod definition;
mod lexical;
pub mod probes;
mod series;
mod wording;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use definition::{Definition, Rule, Use};
pub use definition::{NumberFormat, Reads};
use itertools::Itertools;
pub use lexical::words;
pub use near_duplicates::say_the_same;
pub use rarefied::rarefied_score;
pub use series::{EmbeddedQuestion, EpisodeFacts, Judgement, Series, nearest};
use statrs::statistics::Statistics;
pub use wording::ramp;

use crate::error::{Result, suggest};

const MAX_GRAM: usize = 8;

macro_rules! measures {
    ($($variant:ident $(($parameter:ty))? in $module:ident,)*) => {
        $(pub mod $module;)*

        /// Its name is that of its column.
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub enum Measure {
            $($variant $(($parameter))?,)*
        }

        impl Measure {
            fn one_of_each() -> Vec<Self> {
                vec![$(Self::$variant $((<$parameter>::default()))?,)*]
            }

            pub fn definition(self) -> &'static Definition {
                match self {
                    $(Self::$variant { .. } => &$module::DEFINITION,)*
                }
            }
        }
    };
}

measures! {
    Vendi in vendi_score,
    Order(f64) in order,
    Rarefied(usize) in rarefied,
    Adjusted in adjusted,
    Ideas in ideas,
    IdeaCoverage in idea_coverage,
    UnseenIdeas in unseen_ideas,
    MeanDistance in mean_distance,
    SelfBleu in self_bleu,
    CompressionRatio in compression,
    Novelty in novelty,
    Distinct(usize) in distinct,
    Words in length,
    RepeatShare in repeats,
    QuestionSimilarity in question_similarity,
    NearDuplicates in near_duplicates,
    Tokens in tokens,
    Cost in cost,
    TitleShare in titles,
    PerspectiveShare in perspectives,
    OpeningShare in openings,
    ValidShare in validity,
    Quality in quality,
    QualityVendi in quality_vendi,
    ValidIdeas in valid_ideas,
}

/// One set's value of each measure that it has one of.
#[derive(Debug, Clone, Default)]
pub struct Values(Vec<(Measure, f64)>);

/// Scores a whole `series` as one set.
pub fn score(series: &Series, measures: &[Measure]) -> Result<Values> {
    Ok(score_parts(series, measures, std::slice::from_ref(&(0..series.len())))?.remove(0))
}

/// Scores each of the `parts` of a `series` as a set.
pub fn score_parts(series: &Series, measures: &[Measure], parts: &[Range<usize>]) -> Result<Vec<Values>> {
    let readable = measures.iter().filter(|it| it.definition().reads != Reads::Words || !series.texts.is_empty());
    let by_text = |&measure: &Measure| match measure.definition().rule {
        Rule::OfSet(_) => (measure, Vec::new()),
        Rule::MeanOf(each) | Rule::LastRoundsMeanOf(each) => (measure, each(series)),
    };
    let measures = readable.map(by_text).collect_vec();
    let round_size = series.rounds.as_ref().map_or(0, |rounds| rounds.k);
    let score = |part: &Range<usize>| {
        let set = series.set(part.clone())?;
        let mut values = Vec::new();
        for (measure, by_text) in &measures {
            // A mean over only some of the texts could favour a condition, so one gap leaves none.
            let mean =
                |part| Some(by_text.get::<Range<usize>>(part)?.iter().copied().collect::<Option<Vec<_>>>()?.mean());
            let value = match measure.definition().rule {
                Rule::OfSet(of) => of(&set, measure.parameter())?,
                Rule::MeanOf(_) => mean(part.clone()),
                Rule::LastRoundsMeanOf(_) => mean(part.end - round_size..part.end),
            };
            values.extend(value.map(|value| (*measure, value)));
        }
        Ok(values.into_iter().collect())
    };
    parts.iter().map(score).collect()
}

impl Values {
    /// Those of a set that is missing.
    pub const NONE: &'static Self = &Self(Vec::new());

    pub fn get(&self, measure: Measure) -> Option<f64> {
        self.0.iter().find(|(known, _)| *known == measure).map(|&(_, value)| value)
    }
}

/// Values are kept as the tables give them, so that anyone who tests those gets the very same result.
impl FromIterator<(Measure, f64)> for Values {
    fn from_iter<I: IntoIterator<Item = (Measure, f64)>>(values: I) -> Self {
        let as_written = |(measure, value): (Measure, f64)| match measure.definition().format {
            NumberFormat::Dollars => (measure, value),
            _ => (measure, (value * 1e6).round() / 1e6),
        };
        Self(values.into_iter().map(as_written).collect())
    }
}

impl Measure {
    /// Whether it is an outcome, by which conditions are tested against each other.
    pub fn is_outcome(self) -> bool {
        self.definition().usage != Use::Check
    }

    /// Whether it needs a set's vectors all at once, and not only their spectrum or their ideas.
    pub fn needs_vectors(self) -> bool {
        self.definition().reads == Reads::Vectors
            && !matches!(self, Self::Vendi | Self::Order(_) | Self::Ideas | Self::IdeaCoverage | Self::UnseenIdeas)
    }

    pub fn needs_judge(self) -> bool {
        self.definition().reads == Reads::Ratings || self == Self::QualityVendi
    }

    /// What people call it.
    pub fn title(self) -> String {
        match self {
            Self::Vendi => "Vendi Score".to_owned(),
            Self::Rarefied(size @ 1..) => format!("Vendi Score, rarefied to {size}"),
            _ if self.needs_judge() => format!("{self} (model-labelled)"),
            _ => self.to_string(),
        }
    }

    /// The measure whose column is `name`. A column does not tell the size that was rarefied to.
    pub fn of_column(name: &str) -> Result<Self, String> {
        let order = name.strip_prefix(order::DEFINITION.name).and_then(|order| order.parse().ok());
        order.filter(|order| *order >= 0.0).map_or_else(|| Self::named(name, |_| true), |order| Ok(Self::Order(order)))
    }

    /// In a fixed order, each once. Order 1 is the Vendi Score itself.
    pub fn chosen(orders: &[f64], named: &[Self], rarefy: Option<usize>) -> Result<Vec<Self>, String> {
        if let Some(order) = orders.iter().find(|order| order.is_nan() || **order < 0.0) {
            return Err(format!("an order is {order}, but must be from 0 to inf"));
        }
        let orders = orders.iter().filter(|&&order| order != 1.0).map(|&order| Self::Order(order));
        Ok(orders.chain(rarefy.map(Self::Rarefied)).chain(named.iter().copied()).unique_by(Self::to_string).collect())
    }

    fn named(written: &str, is_allowed: fn(&Self) -> bool) -> Result<Self, String> {
        let name = written.trim().to_lowercase().replace('-', "_");
        let all = Self::one_of_each().into_iter().flat_map(|measure| match measure {
            Self::Distinct(_) => (1..=MAX_GRAM).map(Self::Distinct).collect(),
            Self::Order(_) => Vec::new(),
            measure => vec![measure],
        });
        let known = all.filter(is_allowed).collect_vec();
        known.iter().copied().find(|measure| measure.to_string() == name).ok_or_else(|| {
            let names: Vec<String> = known.iter().map(Self::to_string).collect();
            format!("unknown measure `{written}`; {}", suggest(&name, names.iter().map(String::as_str)))
        })
    }

    fn parameter(self) -> f64 {
        match self {
            Self::Order(order) => order,
            Self::Rarefied(size) | Self::Distinct(size) => size as f64,
            _ => 0.0,
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.definition().name)?;
        if matches!(self, Self::Order(_) | Self::Distinct(_)) { self.parameter().fmt(f) } else { Ok(()) }
    }
}

/// Only the measures that are chosen by name.
impl FromStr for Measure {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        Self::named(written, |measure| measure.definition().usage == Use::OnRequest)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use serde_json::Value;

    use super::*;

    #[test]
    fn each_measure_equals_its_reference_implementation() {
        let reference: Value = serde_json::from_str(include_str!("../../../tests/fixtures/analysis.json")).unwrap();
        for case in reference["sets"].as_array().unwrap() {
            let texts: Vec<&str> =
                case["texts"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect();
            let words: Vec<_> = texts.iter().map(|text| words(text)).collect();
            assert_eq!(serde_json::json!(words), case["tokens"]);
            let rows: Vec<Vec<f32>> = serde_json::from_value(case["vectors"].clone()).unwrap();
            let vectors = Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat()).unwrap();
            let series = Series::new(&texts, vectors);

            use Measure::*;
            let orders = [0.5, 2.0, f64::INFINITY].map(Order);
            for measure in [Rarefied(2), MeanDistance, Distinct(1), Distinct(2), SelfBleu, CompressionRatio]
                .into_iter()
                .chain(orders)
            {
                let (found, expected) = (
                    score(&series, &[measure]).unwrap().get(measure).unwrap(),
                    case[measure.to_string()].as_f64().unwrap(),
                );
                // Builds of zlib differ by a few bytes.
                let tolerance = if measure == CompressionRatio { 0.03 } else { 1e-5 };
                assert!((found - expected).abs() < tolerance, "{measure} is {found}, not {expected}, for {texts:?}");
            }
        }
    }
}
