//! Every file of `wgsl/` says where its names come from.
//!
//! A name is the file's own, comes from a file that it includes, or is listed in its opening comment
//! under `Given` (from Rust) or `Needs` (from the kernel). A kernel's root also names in a comment
//! whatever it takes from an include.

use std::collections::BTreeSet;

use crate::shader::FILES;

type Names = BTreeSet<String>;

fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || "_$".contains(character)
}

fn words(text: &str) -> Names {
    text.split(|c| !is_name_part(c)).map(str::to_owned).collect()
}

/// Each word of the code, with the text before and after it.
fn uses(code: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let starts = code
        .char_indices()
        .filter(|(at, c)| is_name_part(*c) && !code[..*at].ends_with(is_name_part));
    starts.map(|(at, _)| {
        let (before, rest) = code.split_at(at);
        let (word, after) = rest.split_at(rest.find(|c| !is_name_part(c)).unwrap_or(rest.len()));
        (before, word, after)
    })
}

/// The text without comments, and its comments.
fn split(text: &str) -> (String, String) {
    let halves = text.lines().map(|line| line.split_once("//").unwrap_or((line, "")));
    halves.map(|(code, comment)| (format!("{code}\n"), format!("{comment}\n"))).unzip()
}

/// The name as an operand's file spells it.
fn generic(name: &str) -> String {
    let rest =
        ["q_", "k_", "v_", "w_", "mask_"].iter().find_map(|prefix| name.strip_prefix(prefix));
    rest.map_or(name.to_owned(), |rest| format!("${rest}"))
}

/// What `text` declares at module scope.
fn declared(text: &str) -> Names {
    let code = split(text).0;
    let declares = |before: &str| {
        let line = before.rsplit('\n').next().unwrap();
        let is_variable = line.ends_with("> ") && line.contains("var<") && !line.contains(':');
        is_variable || ["fn ", "const ", "struct ", "alias "].contains(&line)
    };
    uses(&code)
        .filter(|(before, ..)| declares(before))
        .map(|(_, word, _)| word.to_owned())
        .collect()
}

/// What `text` and all that it includes declare. An include of a computed name counts as its folder.
fn reachable(text: &str, seen: &mut Names) -> Names {
    let mut names = declared(text);
    for quoted in text.split('"').skip(1).step_by(2).filter(|quoted| quoted.contains('/')) {
        let in_folder =
            |path: &str| path.strip_prefix(quoted).is_some_and(|rest| !rest.contains('/'));
        for (path, included) in FILES.iter().filter(|(path, _)| in_folder(path)) {
            if seen.insert((*path).to_owned()) {
                names.extend(reachable(included, seen));
            }
        }
    }
    names
}

/// The names in `text` that another file or Rust must supply.
fn foreign(text: &str, all: &Names) -> Names {
    let code = split(text).0;
    let is_local = |(before, _, after): &(&str, &str, &str)| {
        after.starts_with(':')
            || ["let ", "var ", "const ", "\""].iter().any(|start| before.ends_with(start))
    };
    let locals: Names = uses(&code).filter(is_local).map(|(_, word, _)| word.to_owned()).collect();
    let is_foreign = |(before, word, after): &(&str, &str, &str)| {
        let name = generic(word);
        let is_constant = name.len() > 1
            && name.contains(char::is_uppercase)
            && !name.contains(char::is_lowercase);
        let is_recorded =
            after.starts_with("()") && !before.ends_with("fn ") && !word.ends_with("Barrier");
        let is_shared = is_constant || is_recorded || name.starts_with('$') || all.contains(*word);
        let is_part = before.ends_with(['.', '/', '@']) || before.ends_with("@builtin(");
        is_shared && !is_part && !locals.contains(*word)
    };
    let own = declared(text);
    uses(&code)
        .filter(is_foreign)
        .map(|(_, word, _)| word.to_owned())
        .filter(|name| !own.contains(name))
        .collect()
}

#[test]
fn every_name_has_a_stated_origin() {
    let all: Names = FILES.iter().flat_map(|(_, text)| declared(text)).collect();
    let mut faults = Vec::new();
    for (path, text) in FILES {
        let opening =
            Vec::from_iter(text.lines().take_while(|line| line.starts_with("//"))).join("\n");
        let listed = ["// Given", "// Needs"].iter().filter_map(|label| opening.find(label)).min();
        let listed = words(&opening[listed.unwrap_or(opening.len())..]);
        let (included, mentioned) = (reachable(text, &mut Names::new()), words(&split(text).1));
        let is_root = path.starts_with("kernels/") && path.matches('/').count() == 1;
        let is_explained = |name: &String| {
            let is_included = included.contains(name) || included.contains(&generic(name));
            listed.contains(name) || (is_included && (!is_root || mentioned.contains(name)))
        };
        let missing =
            Vec::from_iter(foreign(text, &all).into_iter().filter(|name| !is_explained(name)));
        if !missing.is_empty() {
            faults.push(format!("{path} does not explain {}", missing.join(" ")));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn no_file_includes_itself_by_any_way() {
    for (path, text) in FILES {
        let mut seen = Names::new();
        reachable(text, &mut seen);
        assert!(!seen.contains(*path), "{path}");
    }
}
