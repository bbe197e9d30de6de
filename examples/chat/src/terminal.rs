//! Reading the user's lines, and printing text that comes from a model or a file.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

/// `text` with its control characters spelled out, so that it cannot command the terminal.
pub fn printable(text: &str) -> String {
    let show = |c: char| match c {
        '\n' | '\t' => c.to_string(),
        _ if c.is_control() => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(show).collect()
}

/// Prints a line on standard error, if that is still open.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

/// The user's next line that is not blank, or `None` at the end of the input.
pub fn ask() -> io::Result<Option<String>> {
    loop {
        if io::stdin().is_terminal() {
            write!(io::stderr(), "\n> ")?;
        }
        match io::stdin().lines().next().transpose()? {
            Some(line) if line.trim().is_empty() => {}
            line => return Ok(line.map(|line| line.trim().to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn escape_codes_stay_text() {
        assert_eq!(super::printable("a\x1b[2J\u{9b}\r\n\té"), "a\\u{1b}[2J\\u{9b}\\r\n\té");
    }
}
