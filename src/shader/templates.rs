//! The template library, with the files of `wgsl/` and two filters.
//!
//! `{% include %}` adds a file to the shader once, however many others include it. WGSL's
//! declarations may come in any order, so each file stays in one piece, below a line with its name.
//! In a file that is included with an `operand`, that operand's prefix replaces every `$`.
//!
//! `{% filter unroll("i", COUNT) %}` repeats its body with `i` as a constant. Drivers leave long
//! loops rolled, and then keep the arrays that those index in memory, which is three times slower.

use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, Error, State, UndefinedBehavior, Value};

/// Each file's path under `wgsl/`, and its text.
pub(crate) const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/wgsl_files.rs"));

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.add_filter("unroll", unroll);
    environment.add_filter("file", file);
    environment.set_loader(|path| {
        let found = FILES.iter().find(|(name, _)| *name == path);
        Ok(found.map(|(_, text)| as_file(path, text)))
    });
    environment
});

/// The files of the shader that is being rendered, each after those that it includes.
#[derive(Default)]
struct Files(Vec<String>);

/// The shader whose root is the template `root`, with the prelude first and the root next.
pub(super) fn render(name: &str, root: &str, values: Value) -> Result<String, Error> {
    let whole = format!(r#"{{% include "lib/prelude.wgsl" %}}{}"#, as_file(name, root));
    let rendered = ENVIRONMENT.template_from_named_str(name, &whole)?.render_captured(values)?;
    let mut files =
        rendered.state().get_extension::<Files>().map_or(Vec::new(), |files| files.0.clone());
    files[1..].rotate_right(1);
    Ok(files.join("\n"))
}

fn as_file(path: &str, text: &str) -> String {
    format!("{{% filter file({path:?}) %}}{text}{{% endfilter %}}")
}

/// Adds a rendered file to the shader, and leaves a comment in its place.
fn file(state: &mut State<'_, '_>, text: &str, path: &str) -> Result<String, Error> {
    let (mut name, mut text) = (path.to_owned(), text.to_owned());
    if text.contains('$') {
        let prefix = state.lookup("operand").unwrap_or_default().get_attr("prefix")?.to_string();
        (name, text) = (format!("{path}, as {prefix}"), text.replace('$', &prefix));
    }
    let mut section = format!("// ======== {name}\n");
    let Files(files) = state.get_or_insert_extension_with(Files::default);
    if !files.iter().any(|file| file.starts_with(&section)) {
        // Tags leave blank lines behind.
        for line in text.trim().lines().map(str::trim_end) {
            if !line.is_empty() || !section.ends_with("\n\n") {
                section.extend([line, "\n"]);
            }
        }
        files.push(section);
    }
    Ok(format!("// include {name}\n"))
}

fn unroll(body: &str, index: &str, count: u32) -> String {
    (0..count).map(|value| format!("{{ const {index} = {value}u;{body}}} ")).collect()
}
