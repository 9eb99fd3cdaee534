/// Why an input has no Vendi Score. Rows and columns count from 0.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error("there are no items to score")]
    Empty,

    #[error("the work was stopped")]
    Stopped,

    #[error("row {row} has {found} values, but row 0 has {expected}")]
    Ragged { row: usize, expected: usize, found: usize },

    #[error("row {row}, column {column} is NaN or infinite")]
    NotFinite { row: usize, column: usize },

    #[error("vector {row} is zero, so it has no direction to compare")]
    ZeroVector { row: usize },

    #[error("a similarity matrix must be square, but this one is {rows} by {columns}")]
    NotSquare { rows: usize, columns: usize },

    #[error("similarity is not symmetric: ({row}, {column}) and ({column}, {row}) differ by {difference:e}")]
    Asymmetric { row: usize, column: usize, difference: f64 },

    #[error(
        "item {row} has similarity {value} to itself, not 1; divide K[i][j] by \
         sqrt(K[i][i] * K[j][j]), and pass values computed in f32 as f32"
    )]
    DiagonalNotOne { row: usize, value: f64 },

    #[error("similarity is not positive semi-definite: K/n has the eigenvalue {eigenvalue:e}")]
    Indefinite { eigenvalue: f64 },

    #[error("there are {found} weights for {expected} items")]
    WeightCount { expected: usize, found: usize },

    #[error("weight {index} is {value}; weights must be finite and not negative")]
    InvalidWeight { index: usize, value: f64 },

    #[error("every weight is zero")]
    ZeroWeights,

    #[error("the range {start}..{end} is empty, or reaches past the {items} items")]
    BadRange { start: usize, end: usize, items: usize },

    #[error("there are {found} sources for {expected} items")]
    SourceCount { expected: usize, found: usize },

    #[error("a direction needs {dimensions} finite values that are not all zero, and a finite amount")]
    BadDirection { dimensions: usize },

    #[error("the order q is {q}; it must be from 0 to infinity")]
    InvalidOrder { q: f64 },
}
