//! Measuring a result against its reference.

use std::cmp::Reverse;
use std::fmt;

use crate::Result;
use crate::error::{ensure_length, ensure_multiple, ensure_range};

/// How far a result is from what was expected.
///
/// NMSE is the sum of squared errors over the sum of squared expected values. It is infinite for any
/// error where only zeros are expected, and NaN where either side holds a NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The NMSE of the whole.
    pub nmse: f64,
    /// The index of the first row with the highest NMSE. NaN counts as highest.
    pub worst_row: usize,
    /// The NMSE of that row.
    pub worst_row_nmse: f64,
    /// The first element that is not equal, if any. Zeros of either sign are equal; NaNs are not.
    pub first_difference: Option<Difference>,
    /// The element most at fault, if any differs, which is the one that `Display` names. It is a NaN
    /// or an infinity that only one side has, or else a NaN that both have, or else the largest
    /// error in the worst row.
    pub worst_difference: Option<Difference>,
}

/// An element that is not as expected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difference {
    /// Its index in the whole slice.
    pub index: usize,
    /// Its value.
    pub found: f32,
    /// The value that it should have.
    pub expected: f32,
}

/// Compares two slices of the same length, as a whole and in rows of `row_len` elements.
///
/// ```
/// let comparison = wgquant::compare(&[1.0, 2.0, 3.0, 4.5], &[1.0, 2.0, 3.0, 4.0], 2)?;
/// assert_eq!((comparison.worst_row, comparison.worst_row_nmse), (1, 0.01));
/// assert_eq!(comparison.worst_difference.map(|element| element.index), Some(3));
/// assert!(!comparison.within(1e-5), "{comparison}");
/// # Ok::<(), wgquant::Error>(())
/// ```
pub fn compare(found: &[f32], expected: &[f32], row_len: usize) -> Result<Comparison> {
    ensure_length("the result", found.len(), expected.len() as u64)?;
    ensure_range("the row length", row_len as u64, 1..=usize::MAX as u64)?;
    ensure_multiple("the length of the result", found.len() as u64, row_len as u64)?;

    let mut comparison = Comparison::default();
    let mut whole = Squares::default();
    for (index, (found, expected)) in
        found.chunks(row_len).zip(expected.chunks(row_len)).enumerate()
    {
        let row = Squares::of(found, expected);
        whole.errors += row.errors;
        whole.expected += row.expected;
        let worst = comparison.worst_row_nmse;
        if row.nmse() > worst || (row.nmse().is_nan() && !worst.is_nan()) {
            (comparison.worst_row, comparison.worst_row_nmse) = (index, row.nmse());
        }
    }
    comparison.nmse = whole.nmse();
    let differences = (found.iter().zip(expected).enumerate())
        .map(|(index, (&found, &expected))| Difference { index, found, expected })
        .filter(|element| element.found != element.expected);
    comparison.first_difference = differences.clone().next();
    let gravity = |&Difference { index, found, expected }: &Difference| {
        let error = (f64::from(found) - f64::from(expected)).abs();
        let shared_nan = found.is_nan() && expected.is_nan();
        let in_worst_row = index / row_len == comparison.worst_row;
        // Without a sign, floats are ordered as their bits are.
        let size = if error.is_nan() { u64::MAX } else { error.to_bits() };
        (!error.is_finite(), !shared_nan, in_worst_row, size, Reverse(index))
    };
    comparison.worst_difference = differences.max_by_key(gravity);
    Ok(comparison)
}

impl Comparison {
    /// Whether the whole and every row have an NMSE of at most `tolerance`. A NaN never passes, and
    /// a row expected to be all zeros must be exactly that.
    pub fn within(&self, tolerance: f64) -> bool {
        [self.nmse, self.worst_row_nmse].iter().all(|&nmse| nmse.is_finite() && nmse <= tolerance)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Difference { index, found, expected }) = self.worst_difference else {
            return f.write_str("exactly equal");
        };
        write!(
            f,
            "NMSE {:.1e}, worst in row {} at {:.1e}; element {index} is {found:?}, expected {expected:?}",
            self.nmse, self.worst_row, self.worst_row_nmse
        )
    }
}

/// The two sums of an NMSE.
#[derive(Default)]
struct Squares {
    errors: f64,
    expected: f64,
}

impl Squares {
    fn of(found: &[f32], expected: &[f32]) -> Self {
        let mut sums = Self::default();
        for (&found, &expected) in found.iter().zip(expected) {
            let (found, expected) = (f64::from(found), f64::from(expected));
            if found != expected {
                sums.errors += (found - expected) * (found - expected);
            }
            // An expected infinity would excuse every finite error beside it.
            if expected.is_finite() {
                sums.expected += expected * expected;
            }
        }
        sums
    }

    fn nmse(&self) -> f64 {
        if self.errors == 0.0 { 0.0 } else { self.errors / self.expected }
    }
}
