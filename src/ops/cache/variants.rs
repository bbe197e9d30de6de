//! Every variant of the cache's own kernels.

use super::{append, copy, tables};
use crate::shader::Shader;
use crate::{Capabilities, Format};

pub(in crate::ops) fn shaders(capabilities: &Capabilities) -> Vec<(String, Shader)> {
    let mut shaders = Vec::new();
    for &format in Format::CACHE {
        shaders.extend([1, 2].map(|sources| {
            (
                format!("append {format} from {sources}"),
                append::shader(capabilities, format, sources),
            )
        }));
    }
    let names = ["open", "set", "fork", "advance", "save page", "restore page"];
    let copies = [false, true].map(|restore| copy::shader(capabilities, restore));
    let others = tables::shaders(capabilities).into_iter().chain(copies);
    shaders.extend(names.map(|name| format!("cache {name}")).into_iter().zip(others));
    shaders
}
