//! Parameter structs: written once in Rust, and declared in WGSL from that.

use bytemuck::Pod;

/// Immediates start with room for the recorded numbers, in this many bytes.
pub(crate) const RECORDED_BYTES: u32 = 16;
/// The base of the three digits in which a recorded number travels where there are no immediates.
pub(crate) const DIGIT_BASE: u32 = 1 << 9;
/// The largest number that a recording can carry.
pub(crate) const MAX_RECORDED: u32 = DIGIT_BASE.pow(3) - 1;

/// A Rust type whose bytes are those of a WGSL type.
pub(crate) trait Wgsl: Pod {
    const TYPE: &'static Type;
}

#[derive(Debug)]
pub(crate) struct Type {
    pub name: &'static str,
    /// What its offset and its size must be multiples of, as a field of a uniform.
    pub alignment: usize,
    /// Empty unless it is a struct.
    pub fields: &'static [Field],
}

#[derive(Debug)]
pub(crate) struct Field {
    pub comment: &'static [&'static str],
    pub name: &'static str,
    pub ty: &'static Type,
}

impl Wgsl for u32 {
    const TYPE: &'static Type = &Type { name: "u32", alignment: 4, fields: &[] };
}

impl Wgsl for f32 {
    const TYPE: &'static Type = &Type { name: "f32", alignment: 4, fields: &[] };
}

impl Wgsl for [u32; 2] {
    const TYPE: &'static Type = &Type { name: "vec2<u32>", alignment: 8, fields: &[] };
}

/// Defines a struct that implements [`Wgsl`]. It does not compile if WGSL would lay it out otherwise.
macro_rules! wgsl_struct {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident {
            $($(#[doc = $comment:literal])* $field_vis:vis $field:ident: $ty:ty,)+
        }
    ) => {
        $(#[$meta])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        $vis struct $name {
            $($(#[doc = $comment])* $field_vis $field: $ty,)+
        }

        impl $crate::shader::Wgsl for $name {
            const TYPE: &'static $crate::shader::Type = &$crate::shader::Type {
                name: stringify!($name),
                alignment: 16,
                fields: &[$($crate::shader::Field {
                    comment: &[$($comment),*],
                    name: stringify!($field),
                    ty: <$ty as $crate::shader::Wgsl>::TYPE,
                }),+],
            };
        }

        const _: () = {$(
            let alignment = <$ty as $crate::shader::Wgsl>::TYPE.alignment;
            assert!((std::mem::offset_of!($name, $field) | size_of::<$ty>()) & (alignment - 1) == 0);
        )+};
    };
}
pub(crate) use wgsl_struct;

impl Type {
    /// This struct in WGSL under `name`, with the `leading` lines ahead of its own fields. The
    /// structs among those come first.
    pub(super) fn declare(&self, name: &str, leading: &str) -> String {
        let (mut inner, mut own) = (String::new(), format!("struct {name} {{\n{leading}"));
        for Field { comment, name, ty } in self.fields {
            if !ty.fields.is_empty() && !inner.contains(&format!("struct {} ", ty.name)) {
                inner += &ty.declare(ty.name, "");
            }
            own.extend(comment.iter().map(|line| format!("    //{line}\n")));
            own += &format!("    {name}: {},\n", ty.name);
        }
        inner + &own + "}\n\n"
    }
}
