//! Metadata values.

use std::borrow::Cow;

/// A metadata value, in the type that the file gives it.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant is named for its type")]
pub enum Value {
    U8(u8),
    I8(i8),
    U16(u16),
    I16(i16),
    U32(u32),
    I32(i32),
    U64(u64),
    I64(i64),
    F32(f32),
    F64(f64),
    Bool(bool),
    /// A byte that is not valid UTF-8 is replaced by `?`.
    String(String),
    Array(Array),
}

impl Value {
    /// An integer of any width, if `T` can hold it.
    pub fn as_int<T: TryFrom<i128>>(&self) -> Option<T> {
        let wide: i128 = match *self {
            Self::U8(n) => n.into(),
            Self::I8(n) => n.into(),
            Self::U16(n) => n.into(),
            Self::I16(n) => n.into(),
            Self::U32(n) => n.into(),
            Self::I32(n) => n.into(),
            Self::U64(n) => n.into(),
            Self::I64(n) => n.into(),
            _ => return None,
        };
        wide.try_into().ok()
    }

    /// A number of any type, rounded to f64.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::F32(x) => Some(x.into()),
            Self::F64(x) => Some(x),
            _ => self.as_int::<i128>().map(|n| n as f64),
        }
    }

    /// A number of any type, rounded to f32.
    pub fn as_f32(&self) -> Option<f32> {
        self.as_f64().map(|x| x as f32)
    }

    /// A boolean.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = *self { Some(flag) } else { None }
    }

    /// A string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// An array of any type.
    pub fn as_array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    /// An array of strings, such as a vocabulary.
    pub fn as_strings(&self) -> Option<&Strings> {
        if let Self::Array(Array::String(strings)) = self { Some(strings) } else { None }
    }
}

/// A metadata array. All its elements have one type.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant is named for its type")]
pub enum Array {
    U8(Vec<u8>),
    I8(Vec<i8>),
    U16(Vec<u16>),
    I16(Vec<i16>),
    U32(Vec<u32>),
    I32(Vec<i32>),
    U64(Vec<u64>),
    I64(Vec<i64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Bool(Vec<bool>),
    String(Strings),
    Array(Vec<Array>),
}

/// An array of strings, held in less memory than it takes in the file.
///
/// Some vocabularies have tokens that are not valid UTF-8, so the bytes are kept as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strings {
    pub(super) bytes: Vec<u8>,
    /// Where each string ends in `bytes`.
    pub(super) ends: Vec<u32>,
}

impl Strings {
    /// The number of strings.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The bytes of the string at `index`.
    pub fn bytes(&self, index: usize) -> Option<&[u8]> {
        (index < self.len()).then(|| self.slice(index))
    }

    /// Every string, with U+FFFD for whatever is not valid UTF-8.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Cow<'_, str>> {
        (0..self.len()).map(|index| String::from_utf8_lossy(self.slice(index)))
    }

    fn slice(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start as usize..self.ends[index] as usize]
    }
}
