//! The records of one shape: a default for all its buckets, and the exceptions.

use std::collections::BTreeMap;

use super::fingerprint::Fingerprint;

/// What the tuner decided for one bucket.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Setting {
    /// Nothing was measured.
    #[default]
    Untuned,
    /// Nothing beat the configuration that runs without a profile.
    Builtin,
    /// The configuration with these knobs did.
    Knobs(String),
}

/// A setting, and the shader that it describes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Record {
    pub setting: Setting,
    /// Without a fingerprint, the record holds for any shader.
    pub shader: Option<Fingerprint>,
}

impl Record {
    /// An untuned bucket describes no shader, so it drops `shader`.
    pub fn new(setting: Setting, shader: Option<Fingerprint>) -> Self {
        Self { shader: shader.filter(|_| setting != Setting::Untuned), setting }
    }
}

/// Records by the least size of their bucket. The one under `None` serves all other buckets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Buckets(BTreeMap<Option<u32>, Record>);

impl Buckets {
    pub fn get(&self, start: u32) -> Record {
        self.0.get(&Some(start)).or(self.0.get(&None)).cloned().unwrap_or_default()
    }

    /// Gives back the record that was replaced.
    pub fn insert(&mut self, start: Option<u32>, record: Record) -> Option<Record> {
        self.0.insert(start, record)
    }

    /// The default first, and then the exceptions in order.
    pub fn iter(&self) -> impl Iterator<Item = (Option<u32>, &Record)> {
        self.0.iter().map(|(start, record)| (*start, record))
    }

    pub fn is_untuned(&self) -> bool {
        self.0.values().all(|record| record.setting == Setting::Untuned)
    }

    /// The same records with `shader` as the fingerprint of each.
    pub fn measured_with(self, shader: &Fingerprint) -> Self {
        let stamp = |record: Record| Record::new(record.setting, Some(shader.clone()));
        Self(self.0.into_iter().map(|(start, record)| (start, stamp(record))).collect())
    }

    /// The same records for the buckets at `starts`, with the fewest exceptions.
    pub fn compacted(&self, starts: &[u32]) -> Self {
        let records: Vec<_> = starts.iter().map(|start| self.get(*start)).collect();
        let all = commonest(&records).unwrap_or_default();
        let own = starts.iter().copied().map(Some).zip(records);
        let mut lines: BTreeMap<_, _> = own.filter(|(_, record)| *record != all).collect();
        if all.setting != Setting::Untuned {
            lines.insert(None, all);
        }
        Self(lines)
    }
}

/// The value that leaves the fewest exceptions. Of equals, the last.
pub(crate) fn commonest<T: Clone + PartialEq>(values: &[T]) -> Option<T> {
    let count = |value: &&T| values.iter().filter(|other| other == value).count();
    values.iter().max_by_key(count).cloned()
}
