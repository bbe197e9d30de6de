//! Finding the fastest configurations for the device at hand.
//!
//! `attention` and `matvec` each state what `space` asks for. All else is the same for every operation.

mod attention;
mod budget;
mod comparator;
mod device;
mod matvec;
mod options;
mod outcome;
mod search;
mod session;
mod space;
#[cfg(test)]
mod tests;

pub use self::options::TuneOptions;
pub use self::outcome::{Progress, TunedCell, TunedTime};
use self::session::Session;
use crate::ops::profile::with_shape;
use crate::tuning::{AnyShape, Profile, Shape};
use crate::{Context, Result};

/// Searches the knobs for each of attention's `shapes`, and returns the context's profile with the results added.
///
/// Every kernel is checked against the CPU reference before it is timed. A winner is kept only if a
/// second measurement finds it 5% faster than the default over its bucket, and slower nowhere in it.
/// What the budget does not reach stays as it was.
///
/// ```no_run
/// use wgquant::measure::{TuneOptions, tune};
/// use wgquant::{AttentionDesc, Context, Format};
/// # async fn example(context: Context) -> wgquant::Result<()> {
///
/// let desc = AttentionDesc::new(32, 8, 128, 32_768, Format::Q8_0);
/// let profile = tune(&context, &[(&desc).into()], &TuneOptions::default(), |_| {}).await?;
/// let text = profile.to_string(); // For the next run's `Profile::parse`.
/// let context = context.with_profile(profile);
/// # Ok(()) }
/// ```
pub async fn tune(
    context: &Context,
    shapes: &[Shape],
    options: &TuneOptions,
    mut progress: impl FnMut(Progress<'_>),
) -> Result<Profile> {
    let (mut session, mut queue) = Session::open(context, shapes, options)?;
    while let Some(shape) = queue.pop_front() {
        let again = session.turn(shape, &shape, |config| config, &mut progress).await?;
        queue.extend(again.then_some(shape));
    }
    Ok(session.profile)
}

/// [`tune`] for shapes of any operations, which share the budget. `progress` is told each
/// configuration as the text of its knobs.
///
/// ```no_run
/// use wgquant::measure::{TuneOptions, tune_all};
/// use wgquant::tuning::MatvecShape;
/// use wgquant::{Context, Format, MatvecDesc};
/// # async fn example(context: Context) -> wgquant::Result<()> {
///
/// let shape = MatvecShape::from(&MatvecDesc::new(Format::Q4_K, 14336, 4096));
/// let profile = tune_all(&context, &[shape.into()], &TuneOptions::default(), |_| {}).await?;
/// println!("{}", profile.get_matvec(&shape));
/// # Ok(()) }
/// ```
pub async fn tune_all(
    context: &Context,
    shapes: &[AnyShape],
    options: &TuneOptions,
    mut progress: impl FnMut(Progress<'_, AnyShape, String>),
) -> Result<Profile> {
    let (mut session, mut queue) = Session::open(context, shapes, options)?;
    while let Some(any) = queue.pop_front() {
        let again = with_shape!(any, shape => {
            session.turn(shape, &any, |config| config.to_string(), &mut progress).await?
        });
        queue.extend(again.then_some(any));
    }
    Ok(session.profile)
}
