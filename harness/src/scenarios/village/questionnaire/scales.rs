//! The questionnaire's columns.

pub const KEYS: [&str; 3] = ["participant", "system", "day"];

/// Free text. A sheet need not have it.
pub const COMMENTS: &str = "comments";

pub struct Scale {
    pub name: &'static str,
    items: usize,
    pub highest: f64,
}

/// The first four are Godspeed's (Bartneck et al., 2009).
pub const SCALES: [Scale; 7] = [
    Scale { name: "anthropomorphism", items: 5, highest: 5.0 },
    Scale { name: "animacy", items: 6, highest: 5.0 },
    Scale { name: "likeability", items: 5, highest: 5.0 },
    Scale { name: "intelligence", items: 5, highest: 5.0 },
    Scale { name: "own_life", items: 1, highest: 7.0 },
    Scale { name: "believable", items: 1, highest: 7.0 },
    Scale { name: "natural_change", items: 1, highest: 7.0 },
];

impl Scale {
    pub fn columns(&self) -> impl Iterator<Item = String> {
        let Self { name, items, .. } = *self;
        (1..=items).map(move |item| if items == 1 { name.to_owned() } else { format!("{name}_{item}") })
    }
}

pub fn all_columns() -> impl Iterator<Item = String> {
    KEYS.map(str::to_owned).into_iter().chain(SCALES.iter().flat_map(Scale::columns)).chain([COMMENTS.to_owned()])
}
