//! What became of each recorded step, as far as the host can tell without asking the GPU.
//!
//! Every call that records leaves a [`Receipt`] in its pass, which arrives when the pass is submitted,
//! or is dropped with its encoder. It also arrives from a submit that wgpu refuses, so a step without
//! a fault may still not have run. The GPU checks each step too.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::gpu::Submits;
use crate::{Context, Result};

// These complete the sentence "a step of the sequence ...".
const DROPPED: &str = "was dropped, wholly or in part, without being submitted";
const OUT_OF_ORDER: &str = "was submitted out of order";
const SKIPPED: &str = "was not submitted whole before a later step was";
pub(super) const LACKS_A_LAYER: &str = "was not given every layer";

/// What is known of one step.
#[derive(Debug, Default)]
pub(super) struct Fate {
    /// Steps are numbered from 1, in the order of recording.
    pub serial: u64,
    /// The layers that it has not been given.
    pub owed: AtomicU32,
    /// The receipts that are still out for calls that store something.
    storing: AtomicU32,
    fault: OnceLock<&'static str>,
}

/// A call that records part of a step. Layers go by their numbers.
#[derive(Clone, Copy, Debug)]
pub(super) enum Call {
    Begin,
    Append { layer: u32 },
    Attend { layer: u32 },
}

/// Hands out the receipts of one cache.
#[derive(Debug)]
pub(super) struct Watch {
    submits: Submits,
    log: Arc<Mutex<Log>>,
}

#[derive(Debug, Default)]
struct Log {
    /// The highest step whose beginning has been submitted.
    current: u64,
    /// That step and those recorded since, oldest first, less any at the front that are at fault.
    open: VecDeque<Arc<Fate>>,
    /// For each layer, the last step whose append was submitted.
    appended: HashMap<u32, u64>,
    faults: u64,
}

struct Receipt {
    log: Arc<Mutex<Log>>,
    fate: Arc<Fate>,
    call: Call,
    arrived: bool,
}

impl Fate {
    pub fn new(serial: u64, layers: u32) -> Arc<Self> {
        Arc::new(Self { serial, owed: layers.into(), ..Self::default() })
    }

    /// Why the step's tokens cannot be used, if that is known.
    pub fn fault(&self) -> Option<&'static str> {
        self.fault.get().copied()
    }

    /// Whether all that it stores has been submitted, and in order.
    pub fn is_submitted(&self) -> bool {
        // A receipt gives its verdict before it is counted, so the count is read first.
        self.storing.load(SeqCst) == 0 && self.fault().is_none()
    }
}

impl Call {
    /// Attention stores nothing, so the cache does not miss it.
    fn stores(self) -> bool {
        !matches!(self, Self::Attend { .. })
    }
}

impl Watch {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { submits: Submits::new(context)?, log: Arc::default() })
    }

    /// Follows what `call` records in `pass`.
    pub fn follow(&self, pass: &wgpu::ComputePass<'_>, fate: &Arc<Fate>, call: Call) {
        fate.storing.fetch_add(call.stores().into(), SeqCst);
        if matches!(call, Call::Begin) {
            let open = &mut lock(&self.log).open;
            while open.front().is_some_and(|fate| fate.fault().is_some()) {
                open.pop_front();
            }
            open.push_back(fate.clone());
        }
        let receipt = Receipt { log: self.log.clone(), fate: fate.clone(), call, arrived: false };
        self.submits.notify(pass, move || receipt.arrive());
    }

    /// How many steps have been found at fault.
    pub fn faults(&self) -> u64 {
        lock(&self.log).faults
    }

    pub fn condemn(&self, fate: &Fate, fault: &'static str) {
        lock(&self.log).condemn(fate, fault);
    }
}

fn lock(log: &Mutex<Log>) -> MutexGuard<'_, Log> {
    log.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Log {
    fn condemn(&mut self, fate: &Fate, fault: &'static str) {
        self.faults += u64::from(fate.fault.set(fault).is_ok());
    }

    /// Whatever earlier steps have yet to submit, the GPU will now ignore.
    fn begin(&mut self, serial: u64) {
        self.current = self.current.max(serial);
        let earlier = self.open.partition_point(|fate| fate.serial < serial);
        for _ in 0..earlier {
            if let Some(fate) = self.open.pop_front().filter(|fate| !fate.is_submitted()) {
                self.condemn(&fate, SKIPPED);
            }
        }
    }
}

impl Receipt {
    fn arrive(mut self) {
        self.arrived = true;
        let (mut log, serial) = (lock(&self.log), self.fate.serial);
        let mut in_order = true;
        match self.call {
            Call::Begin => log.begin(serial),
            Call::Append { layer } if serial == log.current => {
                _ = log.appended.insert(layer, serial)
            }
            Call::Append { .. } => {}
            Call::Attend { layer } => in_order = log.appended.get(&layer) == Some(&serial),
        }
        if !in_order || serial != log.current {
            log.condemn(&self.fate, OUT_OF_ORDER);
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if !self.arrived && self.call.stores() {
            lock(&self.log).condemn(&self.fate, DROPPED);
        }
        self.fate.storing.fetch_sub(self.call.stores().into(), SeqCst);
    }
}
