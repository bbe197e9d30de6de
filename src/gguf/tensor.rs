//! What a header says about a tensor.

use std::ops::Range;

use super::error::{Error, Result};
use super::tensor_type::TensorType;
use crate::Format;

impl TensorType {
    fn from_id(id: u32, tensor: &str) -> Result<Self> {
        let removed = |name| Err(Error::RemovedType { tensor: tensor.to_owned(), name });
        match id {
            24 => Ok(Self::I8),
            25 => Ok(Self::I16),
            26 => Ok(Self::I32),
            27 => Ok(Self::I64),
            28 => Ok(Self::F64),
            4 => removed("Q4_2"),
            5 => removed("Q4_3"),
            31 => removed("Q4_0_4_4"),
            32 => removed("Q4_0_4_8"),
            33 => removed("Q4_0_8_8"),
            36 => removed("IQ4_NL_4_4"),
            37 => removed("IQ4_NL_4_8"),
            38 => removed("IQ4_NL_8_8"),
            _ => Format::from_id(id)
                .map(Self::Format)
                .ok_or_else(|| Error::UnknownType { tensor: tensor.to_owned(), id }),
        }
    }
}

/// A tensor's name, shape and place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tensor {
    /// Its name, which is unique in the model.
    pub name: String,
    /// The type of its elements.
    pub ty: TensorType,
    /// Up to four sizes. The first is the row length: the reverse of NumPy's order.
    pub dims: Vec<u64>,
    /// The part of a split model that holds it, from 0.
    pub part: usize,
    /// Its bytes, counted from the start of that file.
    pub range: Range<u64>,
}

impl Tensor {
    /// A tensor at `offset`, once its type and sizes are found valid.
    pub(super) fn new(name: String, type_id: u32, dims: Vec<u64>, offset: u64) -> Result<Self> {
        let ty = TensorType::from_id(type_id, &name)?;
        let mut tensor = Self { name, ty, dims, part: 0, range: 0..0 };
        let (block_len, block_bytes) = ty.block();
        if !tensor.row_len().is_multiple_of(block_len) {
            let problem = format!(
                "has rows of {}, which is not a multiple of {ty}'s {block_len}-element block",
                tensor.row_len()
            );
            return Err(Error::tensor(&tensor.name, problem));
        }
        // A size of zero must not hide an overflow in the product of the others.
        let bound = tensor.dims.iter().try_fold(1u64, |n, &size| n.checked_mul(size.max(1)));
        let end = bound
            .and_then(|_| (tensor.elements() / block_len).checked_mul(block_bytes))
            .and_then(|len| len.checked_add(offset));
        let Some(end) = end else {
            let problem = format!("is too large for 64 bits: {:?} at offset {offset}", tensor.dims);
            return Err(Error::tensor(&tensor.name, problem));
        };
        tensor.range = offset..end;
        Ok(tensor)
    }

    /// Its format. Fails for integers and F64.
    pub fn format(&self) -> Result<Format> {
        match self.ty {
            TensorType::Format(format) => Ok(format),
            ty => Err(Error::NotDecodable { tensor: self.name.clone(), ty }),
        }
    }

    /// The elements in a row.
    pub fn row_len(&self) -> u64 {
        self.dims.first().copied().unwrap_or(1)
    }

    /// The rows in all the other dimensions together.
    pub fn rows(&self) -> u64 {
        self.dims.iter().skip(1).product()
    }

    /// The elements in all.
    pub fn elements(&self) -> u64 {
        self.dims.iter().product()
    }

    /// The bytes in all.
    pub fn byte_len(&self) -> u64 {
        self.range.end - self.range.start
    }
}
