//! The headers of the output formats. In both, the tensors' bytes follow back to back.

use anyhow::{Context, Result, bail, ensure};
use npyz::WriterBuilder;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use wgquant::Format;
use wgquant::gguf::TensorType;

use super::Conversion;

/// The safetensors name of a plain type.
pub fn dtype(ty: TensorType) -> Dtype {
    match ty {
        TensorType::Format(Format::F16) => Dtype::F16,
        TensorType::Format(Format::BF16) => Dtype::BF16,
        TensorType::Format(_) => Dtype::F32,
        TensorType::I8 => Dtype::I8,
        TensorType::I16 => Dtype::I16,
        TensorType::I32 => Dtype::I32,
        TensorType::I64 => Dtype::I64,
        TensorType::F64 => Dtype::F64,
    }
}

pub fn safetensors(conversions: &[Conversion<'_>]) -> Result<Vec<u8>> {
    let mut end = 0;
    let mut describe = |conversion: &Conversion<'_>| {
        let name = conversion.tensor.name.clone();
        ensure!(name != "__metadata__", "safetensors reserves the tensor name {name:?}");
        let shape = conversion.shape().map(usize::try_from).collect::<Result<_, _>>()?;
        let start = end;
        end += usize::try_from(conversion.output_bytes())?;
        Ok((name, TensorInfo { dtype: dtype(conversion.to), shape, data_offsets: (start, end) }))
    };
    let tensors = conversions.iter().map(&mut describe).collect::<Result<_>>()?;
    let mut json = serde_json::to_vec(&Metadata::new(None, tensors)?)?;
    json.resize(json.len().next_multiple_of(8), b' ');
    Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
}

pub fn npy(conversions: &[Conversion<'_>]) -> Result<Vec<u8>> {
    let [conversion] = conversions else {
        let count = conversions.len();
        bail!(
            "a .npy file holds one tensor, not {count}; name one with --tensor, or write .safetensors"
        );
    };
    let shape: Vec<_> = conversion.shape().collect();
    match dtype(conversion.to) {
        Dtype::F32 => npy_of::<f32>(&shape),
        Dtype::F16 => npy_of::<wgquant::half::f16>(&shape),
        Dtype::F64 => npy_of::<f64>(&shape),
        Dtype::I8 => npy_of::<i8>(&shape),
        Dtype::I16 => npy_of::<i16>(&shape),
        Dtype::I32 => npy_of::<i32>(&shape),
        Dtype::I64 => npy_of::<i64>(&shape),
        _ => bail!("NumPy has no bf16; write .safetensors, or choose another --dtype"),
    }
}

/// What npyz writes ahead of the elements.
fn npy_of<T: npyz::AutoSerialize>(shape: &[u64]) -> Result<Vec<u8>> {
    let mut header = Vec::new();
    let options = npyz::WriteOptions::<T>::new().default_dtype().shape(shape);
    drop(options.writer(&mut header).begin_nd().context("NumPy cannot hold this shape")?);
    Ok(header)
}
