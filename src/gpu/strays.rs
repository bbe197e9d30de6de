//! For tests: kernels that report every access outside a binding.
//!
//! A driver may hide such an access, or let it spoil its neighbours, so results cannot show it. While a
//! thread is [`watching`], the kernels that it compiles check each index into a storage binding.

use std::cell::RefCell;

use super::kernel::{Binding, Kind};
use super::region::Window;

thread_local! {
    static REPORT: RefCell<Option<Window>> = const { RefCell::new(None) };
}

/// Runs `work`, whose kernels set bit N of the word in `report` if they stray from binding N.
pub(crate) fn watching<T>(report: Window, work: impl FnOnce() -> T) -> T {
    REPORT.set(Some(report));
    let result = work();
    REPORT.set(None);
    result
}

pub(super) fn window() -> Window {
    REPORT.with_borrow(Clone::clone).expect("only a watching thread binds a watched kernel")
}

/// `source`, with its checks if this thread is watching.
pub(super) fn watched(source: &str) -> String {
    if REPORT.with_borrow(Option::is_none) {
        return source.to_owned();
    }
    let mut text = source.to_owned();
    let is_storage = |binding: &Binding| matches!(binding.kind, Kind::Storage { .. });
    for Binding { number, name, .. } in Binding::all(source).into_iter().filter(is_storage) {
        text = with_checks(&text, &name);
        text += &format!(
            "fn checked_{name}(index: u32) -> u32 {{
                if index >= arrayLength(&{name}) {{ atomicOr(&strays[0], 1u << {number}u); }}
                return index;
            }}\n"
        );
    }
    text + "@group(0) @binding(15) var<storage, read_write> strays: array<atomic<u32>>;\n"
}

/// `text` with `name[checked_name(...)]` in place of each `name[...]`.
fn with_checks(text: &str, name: &str) -> String {
    let mut checked = String::new();
    // For each bracket that is open, whether it indexes `name`.
    let mut open = Vec::new();
    for character in text.chars() {
        if character == '[' {
            let word =
                checked.rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').next();
            open.push(word == Some(name));
        } else if character == ']' && open.pop() == Some(true) {
            checked.push(')');
        }
        checked.push(character);
        if character == '[' && open.last() == Some(&true) {
            checked += &format!("checked_{name}(");
        }
    }
    checked
}
