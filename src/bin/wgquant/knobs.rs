//! Reading knobs from a flag, once the other arguments have said which operation's they are.

use std::str::FromStr;

use clap::error::ErrorKind;

/// The knobs in `text`, or none. Bad ones end the process, as any bad argument does.
pub fn parse<K: FromStr<Err = wgquant::Error> + Default>(flag: &str, text: Option<&str>) -> K {
    text.map_or(Ok(K::default()), str::parse).unwrap_or_else(|error| {
        let message = crate::printable(&format!("invalid value for '{flag}': {error}\n"));
        clap::Error::raw(ErrorKind::ValueValidation, message).exit()
    })
}
