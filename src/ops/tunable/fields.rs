//! Reading the `name=value` words that a shape prints as, in any order.

use crate::Format;

pub(crate) struct Fields<'a>(pub &'a [&'a str]);

impl Fields<'_> {
    pub fn text(&self, name: &str) -> Result<&str, String> {
        let value = self.0.iter().find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
        value.ok_or_else(|| format!("the shape has no `{name}=`"))
    }

    pub fn format(&self, name: &str) -> Result<Format, String> {
        self.text(name)?.parse::<Format>().map_err(|error| error.to_string())
    }

    pub fn number(&self, name: &str) -> Result<u32, String> {
        self.text(name)?.parse().map_err(|_| format!("`{name}` is no whole number"))
    }
}
