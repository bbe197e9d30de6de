//! Models on disk, whole or split.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::error::{Error, Result};
use super::{Header, Tensor};

/// A GGUF model on disk. Tensors are read on demand, from any number of threads.
#[derive(Clone, Debug)]
pub struct Model {
    header: Header,
    paths: Vec<PathBuf>,
}

impl Model {
    /// Reads a model's header. Given any part of a split model, it reads those of all the parts.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read_header = |path: &Path| in_file(path, || Header::read(File::open(path)?));
        let header = read_header(path)?;
        let count = in_file(path, || header.part_count())?;
        if count == 1 {
            return Ok(Self { header, paths: vec![path.to_owned()] });
        }
        drop(header);
        let paths = part_paths(path, count)?;
        Ok(Self { header: Header::join(paths.iter().map(|path| read_header(path)))?, paths })
    }

    /// The metadata, and the tensors of all the parts.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The model's files, indexed by [`Tensor::part`].
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Reads all of a tensor's bytes.
    pub fn read(&self, tensor: &Tensor) -> Result<Vec<u8>> {
        let len = usize::try_from(tensor.byte_len()).unwrap_or(usize::MAX);
        let mut bytes = Vec::new();
        let too_large = |_| Error::tensor(&tensor.name, "does not fit in memory");
        bytes.try_reserve_exact(len).map_err(too_large)?;
        bytes.resize(len, 0);
        self.read_into(tensor, 0, &mut bytes)?;
        Ok(bytes)
    }

    /// Fills `out` with a tensor's bytes, starting `offset` bytes into the tensor.
    pub fn read_into(&self, tensor: &Tensor, offset: u64, out: &mut [u8]) -> Result<()> {
        let (len, end) = (tensor.byte_len(), offset.saturating_add(out.len() as u64));
        if end > len {
            return Err(Error::tensor(&tensor.name, format!("has {len} bytes, not {end}")));
        }
        if self.header.tensor(&tensor.name)? != tensor {
            return Err(Error::tensor(&tensor.name, "belongs to another model"));
        }
        let path = &self.paths[tensor.part];
        in_file(path, || {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(tensor.range.start + offset))?;
            match file.read_exact(out) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    Err(Error::Truncated {
                        found: file.metadata()?.len(),
                        needed: tensor.range.end,
                    })
                }
                result => Ok(result?),
            }
        })
    }
}

fn in_file<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|cause| Error::InFile { path: path.to_owned(), cause: Box::new(cause) })
}

/// The files `<prefix>-00001-of-<count>.gguf` and so on, given one of them. All must exist.
fn part_paths(one: &Path, count: u16) -> Result<Vec<PathBuf>> {
    let ending = format!("-of-{count:05}.gguf");
    let name = one.file_name().and_then(|name| name.to_str());
    let Some((prefix, _number)) =
        name.and_then(|name| name.strip_suffix(&ending)?.rsplit_once('-'))
    else {
        let problem =
            format!("{one:?} is one of {count}, but is not named like NAME-00001{ending}");
        return Err(Error::Split(problem));
    };
    let find = |number: u16| {
        let path = one.with_file_name(format!("{prefix}-{number:05}{ending}"));
        if !path.try_exists()? {
            return Err(Error::MissingPart { number: number.into(), count: count.into(), path });
        }
        Ok(path)
    };
    (1..=count).map(find).collect()
}
