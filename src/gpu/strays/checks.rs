//! Adding a check to each index and each integer division of a shader.
//!
//! naga finds them and knows their types. The checks go into the text, which is what wgpu takes.

use std::collections::BTreeSet;
use std::ops::Range;

use naga::valid::{Capabilities, FunctionInfo, ValidationFlags, Validator};
use naga::{
    ArraySize, BinaryOperator, Expression, Function, Handle, Module, ScalarKind, TypeInner,
};

/// A check notes its site without a branch, which compiles much sooner, and makes the access harmless.
const HELPERS: &str = "
@group(0) @binding(15) var<storage, read_write> strays: array<u32>;
var<private> stray: u32;

fn checked_index(index: u32, reach: u32, len: u32, site: u32) -> u32 {
    let fits = (index < len) & (reach < len - index);
    stray = select(site, stray, fits);
    return select(0u, index, fits);
}

fn checked_divisor(divisor: vec4<u32>, site: u32) -> vec4<u32> {
    stray = select(stray, site, any(divisor == vec4(0u)));
    return max(divisor, vec4(1u));
}

fn report_stray() {
    if stray != 0u {
        strays[0] = stray;
    }
}
";

const MATRIX_CALLS: [&str; 2] = ["coopLoad", "coopStore"];

/// An operand in the text, and what goes before it, between it and its site's number, and after that.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Check {
    operand: (usize, usize),
    wrapping: [String; 3],
    is_matrix: bool,
}

struct Scope<'a> {
    text: &'a str,
    module: &'a Module,
    function: &'a Function,
    info: &'a FunctionInfo,
}

/// `source` with its checks. Each adds its operand and its line to `sites`.
pub(super) fn add(source: &str, sites: &mut Vec<String>) -> String {
    let code = |line| str::split_once(line, "//").map_or(line, |(code, _)| code);
    let mut text = Vec::from_iter(source.lines().map(code)).join("\n") + "\n";
    let mut insertions = Vec::new();
    for Check { operand: (start, end), wrapping: [before, between, after], .. } in
        find_checks(&text)
    {
        let line = text[text[..start].rfind('\n').unwrap_or(0)..].trim_start().lines().next();
        sites.push(format!("`{}` in `{}`", text[start..end].trim(), line.unwrap()));
        // Of two operands that end together, the inner one closes first.
        insertions.push((start, end, before));
        insertions.push((end, usize::MAX - start, format!("{between}, {}u){after}", sites.len())));
    }
    let main = text.find("fn main(").unwrap();
    let end = main + text[main..].find("\n}\n").unwrap();
    let returns = text[main..end].match_indices("return;").map(|(at, _)| main + at);
    insertions.extend(returns.chain([end]).map(|at| (at, 0, "report_stray();".to_owned())));
    insertions.sort();
    insertions.iter().rev().for_each(|(at, _, insertion)| text.insert_str(*at, insertion));
    text + HELPERS
}

fn find_checks(text: &str) -> BTreeSet<Check> {
    let module = &naga::front::wgsl::parse_str(text).unwrap();
    let info =
        Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module).unwrap();
    let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let mut checks = BTreeSet::new();
    for (function, info) in
        functions.chain([(&module.entry_points[0].function, info.get_entry_point(0))])
    {
        let scope = Scope { text, module, function, info };
        checks.extend(function.expressions.iter().filter_map(|(handle, _)| scope.check(handle)));
    }
    let calls: usize = MATRIX_CALLS.iter().map(|name| text.matches(name).count()).sum();
    assert_eq!(
        checks.iter().filter(|check| check.is_matrix).count(),
        calls,
        "each matrix has its check"
    );
    checks
}

/// Where the last character of `text` lies that is one of `wanted`, and in no closed bracket.
fn find_back(text: &str, wanted: &str) -> usize {
    let mut depth = 0;
    let found = text.rfind(|character| {
        let is_wanted = depth == 0 && wanted.contains(character);
        depth += i32::from(")]".contains(character)) - i32::from("([".contains(character));
        is_wanted
    });
    found.unwrap_or_else(|| panic!("none of {wanted} is in {text}"))
}

impl Scope<'_> {
    fn check(&self, handle: Handle<Expression>) -> Option<Check> {
        let span = || self.function.expressions.get_span(handle).to_range().unwrap();
        match self.function.expressions[handle] {
            Expression::Access { base, .. } => Some(self.index(span(), base)),
            // naga checks a constant index itself, except against a binding's length or for a matrix.
            Expression::AccessIndex { base, .. } => match *self.ty(base) {
                TypeInner::Array { size, .. } => Some(self.index(span(), base))
                    .filter(|check| size == ArraySize::Dynamic || check.is_matrix),
                _ => None,
            },
            Expression::Binary {
                op: BinaryOperator::Divide | BinaryOperator::Modulo,
                right,
                ..
            } => self.divisor(span(), right),
            _ => None,
        }
    }

    /// The type of an expression, or of what it points to.
    fn ty(&self, handle: Handle<Expression>) -> &TypeInner {
        match self.info[handle].ty.inner_with(&self.module.types) {
            TypeInner::Pointer { base, .. } => &self.module.types[*base].inner,
            other => other,
        }
    }

    fn index(&self, span: Range<usize>, base: Handle<Expression>) -> Check {
        let close = span.end - 1;
        assert!(self.text[close..].starts_with(']'), "{}", &self.text[span]);
        let open = find_back(&self.text[..close], "[");
        let len = match (self.ty(base), &self.function.expressions[base]) {
            (
                TypeInner::Array { size: ArraySize::Dynamic, .. },
                Expression::GlobalVariable(global),
            ) => {
                format!(
                    "arrayLength(&{})",
                    self.module.global_variables[*global].name.as_ref().unwrap()
                )
            }
            (TypeInner::Array { size: ArraySize::Constant(len), .. }, _) => format!("{len}u"),
            (
                TypeInner::Vector { size, .. }
                | TypeInner::ValuePointer { size: Some(size), .. }
                | TypeInner::Matrix { columns: size, .. },
                _,
            ) => format!("{}u", *size as u32),
            other => panic!("{other:?} has no known length"),
        };
        let reach = self.reach(span, base);
        let between = format!("), {}, {len}", reach.as_deref().unwrap_or("0u"));
        let wrapping = ["checked_index(u32(".to_owned(), between, String::new()];
        Check { operand: (open + 1, close), wrapping, is_matrix: reach.is_some() }
    }

    /// If a cooperative matrix is loaded or stored at this element, how much further its last one lies.
    fn reach(&self, span: Range<usize>, array: Handle<Expression>) -> Option<String> {
        let before = self.text[..span.start].strip_suffix('&')?;
        let callee = before[..find_back(before, "(;")].rsplit(['(', ';']).next()?;
        MATRIX_CALLS.iter().find(|name| callee.contains(**name))?;
        let mut expressions = self.function.expressions.iter();
        let side = expressions.find_map(|(handle, _)| match *self.ty(handle) {
            TypeInner::CooperativeMatrix { columns, .. } => Some(columns as u32),
            _ => None,
        });
        let TypeInner::Array { base, .. } = self.ty(array) else {
            panic!("a matrix lies in an array")
        };
        let width = self.module.types[*base].inner.vector_size_and_scalar().unwrap().0;
        let (side, width) = (side.unwrap(), width.map_or(1, |size| size as u32));
        let stride = self.text[span.end + 1..].split_once(");").unwrap().0;
        Some(format!("{}u * ({stride}) + {}u", side - 1, side / width - 1))
    }

    fn divisor(&self, span: Range<usize>, right: Handle<Expression>) -> Option<Check> {
        let (size, scalar) = self.ty(right).vector_size_and_scalar()?;
        // naga refuses a constant divisor of zero.
        let is_constant = matches!(
            self.function.expressions[right],
            Expression::Literal(_) | Expression::Constant(_)
        );
        if scalar.kind == ScalarKind::Float || is_constant {
            return None;
        }
        let text = &self.text[span.clone()];
        let is_plain =
            scalar.kind == ScalarKind::Uint && !text.contains("/=") && !text.contains("%=");
        assert!(is_plain, "there is no check for a signed or assigning division: {text}");
        let (size, start) =
            (size.map_or(1, |size| size as usize), span.start + find_back(text, "/%") + 1);
        let widened = ["xxxx", "xyyy", "xyzz", "xyzw"][size - 1];
        let before = format!(" checked_divisor(vec{}<u32>(", size.max(2));
        let wrapping = [before, format!(").{widened}"), format!(".{}", &"xyzw"[..size])];
        Some(Check { operand: (start, span.end), wrapping, is_matrix: false })
    }
}
