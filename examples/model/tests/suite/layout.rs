//! How a file is laid out makes no difference to the model.

use std::ops::Range;

use wgquant::gguf::{Header, Tensor};
use wgquant_model::Source;

use crate::{TINY, load, log_probabilities, tiny};

struct InMemory(Vec<u8>);

impl Source for InMemory {
    async fn read(&self, tensor: &Tensor, bytes: Range<u64>) -> anyhow::Result<Vec<u8>> {
        Ok(self.0[tensor.range.start as usize..][bytes.start as usize..bytes.end as usize].to_vec())
    }
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

#[test]
fn an_alignment_of_24_and_a_key_of_65535_bytes() {
    let (model, old) = (tiny(), std::fs::read(TINY).unwrap());
    let (header, tensors) = (model.header(), model.header().tensors());
    let first = string(&tensors[0].name);
    let metadata_end = old.windows(first.len()).position(|bytes| bytes == first).unwrap();
    let entries = header.metadata().len() as u64 + 2;
    let mut file = [&old[..16], &entries.to_le_bytes(), &old[24..metadata_end]].concat();
    for key in ["general.alignment", &"k".repeat(65_535)] {
        // The type is u32.
        file.extend([&string(key)[..], &4u32.to_le_bytes(), &24u32.to_le_bytes()].concat());
    }
    let mut data = Vec::new();
    for tensor in tensors {
        data.resize(data.len().next_multiple_of(24), 0);
        file.extend(string(&tensor.name));
        file.extend((tensor.dims.len() as u32).to_le_bytes());
        file.extend(tensor.dims.iter().flat_map(|size| size.to_le_bytes()));
        file.extend(tensor.format().unwrap().id().to_le_bytes());
        file.extend((data.len() as u64).to_le_bytes());
        data.extend(model.read(tensor).unwrap());
    }
    file.resize(file.len().next_multiple_of(24), 0);
    file.extend(data);

    let moved = Header::parse(&file, file.len() as u64).unwrap();
    assert!(moved.tensors().iter().any(|tensor| tensor.range.start % 32 != 0));
    let [found, expected] = [load(&moved, &InMemory(file)), load(header, &model)]
        .map(|llama| log_probabilities(&mut llama.unwrap(), &[1, 2, 3], 0));
    assert_eq!(found, expected);
}
