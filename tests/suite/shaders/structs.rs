//! The parameter structs of the shaders against their mirrors in Rust, word by word.

use std::collections::{BTreeMap, BTreeSet};

use naga::valid::Capabilities as Allowed;
use naga::{AddressSpace, Handle, Module, ScalarKind, Type, TypeInner};
use wgquant::kernels;

use super::{files, module};
use crate::support::targets;

/// A struct as words: each one's type, and the name of its field if that field is just the word.
type Words = Vec<(String, Option<String>)>;

fn wgsl_words(module: &Module, ty: Handle<Type>, name: Option<&String>, words: &mut Words) {
    let scalar = |kind| match kind {
        ScalarKind::Float => "f32".to_owned(),
        ScalarKind::Sint => "i32".to_owned(),
        _ => "u32".to_owned(),
    };
    match &module.types[ty].inner {
        TypeInner::Scalar(one) => words.push((scalar(one.kind), name.cloned())),
        TypeInner::Vector { size, scalar: one } => {
            words.extend(vec![(scalar(one.kind), None); *size as usize]);
        }
        TypeInner::Struct { members, .. } => {
            let start = words.len();
            for member in members {
                assert_eq!(
                    4 * (words.len() - start),
                    member.offset as usize,
                    "a gap before {member:?}"
                );
                wgsl_words(
                    module,
                    member.ty,
                    member.name.as_ref().filter(|_| name.is_none()),
                    words,
                );
            }
        }
        other => panic!("{other:?} among parameters"),
    }
}

/// The fields of each `#[repr(C)]` struct in a Rust file, as rustfmt lays them out.
fn rust_structs(text: &str) -> BTreeMap<&str, Vec<(&str, &str)>> {
    fn parse(item: &str) -> Option<(&str, Vec<(&str, &str)>)> {
        let (name, rest) = item.split_once("struct ")?.1.split_once(" {")?;
        let lines = rest.split_once("\n}")?.0.lines().filter(|line| !line.contains("//"));
        let fields = lines.filter_map(|line| line.strip_suffix(',')?.split_once(": "));
        Some((name, fields.map(|(name, ty)| (name.rsplit(' ').next().unwrap(), ty)).collect()))
    }
    text.split("#[repr(C)]").skip(1).map(|item| parse(item).unwrap()).collect()
}

fn rust_words(structs: &BTreeMap<&str, Vec<(&str, &str)>>, ty: &str, name: Option<&str>) -> Words {
    if let Some((element, count)) = ty.strip_prefix('[').and_then(|ty| ty.rsplit_once("; ")) {
        let words = rust_words(structs, element, None).into_iter().map(|(ty, _)| (ty, None));
        let count = count.trim_end_matches(']').parse().unwrap();
        return std::iter::repeat_n(words, count).flatten().collect();
    }
    let Some(fields) = structs.get(ty) else {
        return vec![(ty.to_owned(), name.map(str::to_owned))];
    };
    let fields = fields.iter().filter(|(field, _)| *field != "padding");
    let words = fields.flat_map(|(field, ty)| rust_words(structs, ty, Some(field)));
    words.map(|(ty, field)| (ty, field.filter(|_| name.is_none()))).collect()
}

/// The elements of a Rust array have no names, and may stand for any fields of their type.
fn agree(rust: &Words, wgsl: &Words) -> bool {
    rust.len() == wgsl.len()
        && rust.iter().zip(wgsl).all(|(a, b)| a.0 == b.0 && (a.1.is_none() || a.1 == b.1))
}

#[test]
fn every_uniform_struct_has_a_mirror_with_the_same_fields_in_the_same_places() {
    let mut mirrors = BTreeSet::new();
    for path in files("src".as_ref()) {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let structs = rust_structs(&text);
        mirrors.extend(
            structs.keys().map(|name| (name.to_string(), rust_words(&structs, name, None))),
        );
    }
    let mut operations = BTreeSet::new();
    let mut compared = 0;
    for kernel in kernels(&targets::browser(None)).unwrap() {
        if !operations.insert(kernel.name.split(' ').next().unwrap().to_owned()) {
            continue;
        }
        let (module, _) = module(&kernel.name, &kernel.wgsl, Allowed::all());
        for (_, uniform) in
            module.global_variables.iter().filter(|(_, v)| v.space == AddressSpace::Uniform)
        {
            let Some(name) = &module.types[uniform.ty].name else { continue };
            let mut words = Words::new();
            wgsl_words(&module, uniform.ty, None, &mut words);
            let namesakes: Vec<_> = mirrors.iter().filter(|(other, _)| other == name).collect();
            let matched = namesakes.iter().any(|(_, mirror)| agree(mirror, &words));
            assert!(matched, "{name} of {} is {words:?}, and Rust has {namesakes:?}", kernel.name);
            compared += 1;
        }
    }
    assert!(compared >= 4, "{compared}");
}
