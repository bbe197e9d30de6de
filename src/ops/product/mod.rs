//! What matvec and matmul share: cutting a product to fit bindings, and `wgsl/lib/product.wgsl`.

mod pieces;
mod shader;

pub(super) use pieces::{Operands, Piece};
pub(super) use shader::{Params, Tile};

pub(crate) use crate::problem::Product;
