//! Planning a product with each of its kernels, whichever is the default.

use wgquant::tuning::MatvecKnobs;
use wgquant::{Context, Matvec, MatvecDesc, MatvecOptions, Tier};

/// The kernel that multiplies in f32, and above the portable tier also the one with integer dots.
pub fn plans(context: &Context, desc: MatvecDesc) -> impl Iterator<Item = Matvec> {
    let with_integers = desc.format.is_quantized() && context.capabilities().tier > Tier::Portable;
    (0..=u32::from(with_integers)).map(move |dots| {
        let knobs = MatvecKnobs { integer_dots: Some(dots), ..MatvecKnobs::default() };
        Matvec::plan_with(context, desc, &MatvecOptions { knobs }).unwrap()
    })
}
