//! The files that the user picks, read in slices: a model need not fit in wasm's memory.

use std::cell::Cell;
use std::ops::Range;

use anyhow::{Result, anyhow};
use js_sys::{Function, Uint8Array};
use serde_json::json;
use wasm_bindgen_futures::JsFuture;
use web_sys::File;
use wgquant::gguf::{Error, Header, Tensor};
use wgquant_model::Source;

use crate::tell;

/// A GGUF model: one file, or all the parts of a split one.
pub struct Picked {
    pub header: Header,
    parts: Vec<File>,
    /// Is told what share of the tensors has been read.
    progress: Function,
    unread: Cell<u64>,
}

impl Picked {
    pub async fn open(mut parts: Vec<File>, progress: Function) -> Result<Self> {
        parts.sort_by_key(File::name);
        let mut headers = Vec::new();
        for part in &parts {
            headers.push(Ok(header(part).await?));
        }
        let header = Header::join(headers)?;
        Ok(Self { unread: tensor_bytes(&header).into(), header, parts, progress })
    }
}

impl Source for Picked {
    async fn read(&self, tensor: &Tensor, bytes: Range<u64>) -> Result<Vec<u8>> {
        let start = tensor.range.start;
        let slice = slice(&self.parts[tensor.part], start + bytes.start..start + bytes.end).await?;
        self.unread.set(self.unread.get().saturating_sub(slice.len() as u64));
        let left = self.unread.get() as f64 / tensor_bytes(&self.header) as f64;
        tell(&self.progress, &json!(1.0 - left));
        Ok(slice)
    }
}

fn tensor_bytes(header: &Header) -> u64 {
    header.tensors().iter().map(Tensor::byte_len).sum()
}

async fn header(file: &File) -> Result<Header> {
    let mut prefix = Vec::new();
    loop {
        match Header::parse(&prefix, file.size() as u64) {
            Err(Error::NeedMore { prefix_len }) => prefix = slice(file, 0..prefix_len).await?,
            result => return Ok(result?),
        }
    }
}

async fn slice(file: &File, bytes: Range<u64>) -> Result<Vec<u8>> {
    let failed = |_| anyhow!("cannot read {:?}: has it been changed or moved?", file.name());
    let blob = file.slice_with_f64_and_f64(bytes.start as f64, bytes.end as f64).map_err(failed)?;
    let buffer = JsFuture::from(blob.array_buffer()).await.map_err(failed)?;
    Ok(Uint8Array::new(&buffer).to_vec())
}
