//! What became of each recorded step, as far as the host can tell without waiting.
//!
//! Every call that records leaves a [`Receipt`] in its pass. wgpu drops it with an encoder that is
//! never submitted, and otherwise calls it once the work is done, in the order of submission.
//!
//! Where several threads poll the device, a receipt that comes late does not always prove a fault:
//! see [`Arrival`]. The step then stays unsettled, and the GPU checks it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use web_time::Instant;

use crate::gpu::arrival::Arrival;

/// How long after a later step's receipts those of an earlier one may still be with another thread.
const PATIENCE: Duration = Duration::from_secs(2);

// These complete the sentence "a step of the sequence ...".
const DROPPED: &str = "was dropped, wholly or in part, without being submitted";
const OUT_OF_ORDER: &str = "was submitted out of order";
const SKIPPED: &str = "was not submitted, though a later step was";
pub(super) const LACKS_A_LAYER: &str = "was not given every layer";

/// What is known of one step.
#[derive(Debug, Default)]
pub(super) struct Fate {
    /// Steps are numbered from 1, in the order of recording.
    pub serial: u64,
    /// Receipts that are still out: those for calls that store something, and those for attention.
    storing: AtomicU32,
    attending: AtomicU32,
    /// Whether a receipt came late on another thread.
    doubtful: AtomicBool,
    /// When a later step was first known to be done while this one was not.
    overtaken: OnceLock<Instant>,
    fault: OnceLock<&'static str>,
}

/// A call that records part of a step. Layers go by their numbers.
#[derive(Clone, Copy, Debug)]
pub(super) enum Call {
    Begin,
    Append { layer: usize, first: bool },
    Attend { layer: usize },
}

/// Collects the receipts of one cache.
#[derive(Debug, Default)]
pub(super) struct Watch {
    arrivals: Mutex<Arrivals>,
    faults: AtomicU64,
}

#[derive(Debug, Default)]
struct Arrivals {
    /// The latest step that any receipt has come for, with its last arrival and the time of its first.
    latest: Option<(Arc<Fate>, Arrival, Instant)>,
    /// For each layer, the latest step that has attended.
    attended: HashMap<usize, (u64, Arrival)>,
}

struct Receipt {
    watch: Arc<Watch>,
    fate: Arc<Fate>,
    call: Call,
    done: bool,
}

impl Fate {
    pub fn new(serial: u64) -> Arc<Self> {
        Arc::new(Self { serial, ..Self::default() })
    }

    /// Why the step's tokens cannot be used, if that is known.
    pub fn fault(&self) -> Option<&'static str> {
        self.fault.get().copied()
    }

    /// Whether all that has been recorded of it has run, and in order.
    pub fn is_settled(&self) -> bool {
        // A receipt gives its verdict before it is counted, so the counts are read first.
        !self.is_awaited() && !self.doubtful.load(SeqCst) && self.fault().is_none()
    }

    fn is_awaited(&self) -> bool {
        self.storing.load(SeqCst) > 0 || self.attending.load(SeqCst) > 0
    }

    fn receipts(&self, call: Call) -> &AtomicU32 {
        if matches!(call, Call::Attend { .. }) { &self.attending } else { &self.storing }
    }
}

impl Watch {
    /// Follows what `call` records in `pass`.
    pub fn follow(self: &Arc<Self>, pass: &wgpu::ComputePass<'_>, fate: &Arc<Fate>, call: Call) {
        fate.receipts(call).fetch_add(1, SeqCst);
        let receipt = Receipt { watch: self.clone(), fate: fate.clone(), call, done: false };
        pass.on_submitted_work_done(move || receipt.arrive());
    }

    /// How many steps have been found at fault.
    pub fn faults(&self) -> u64 {
        self.faults.load(SeqCst)
    }

    pub fn condemn(&self, fate: &Fate, fault: &'static str) {
        if fate.fault.set(fault).is_ok() {
            self.faults.fetch_add(1, SeqCst);
        }
    }

    /// Condemns a step that later ones have long left behind: its encoder is held, or leaked.
    pub fn give_up_if_skipped(&self, fate: &Fate) {
        if let Some((latest, _, when)) = &self.arrivals().latest
            && latest.serial > fate.serial
            && fate.storing.load(SeqCst) > 0
            && fate.overtaken.get_or_init(|| *when).elapsed() > PATIENCE
        {
            self.condemn(fate, SKIPPED);
        }
    }

    fn arrivals(&self) -> MutexGuard<'_, Arrivals> {
        self.arrivals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Receipt {
    fn arrive(mut self) {
        self.done = true;
        let Self { watch, fate, call, .. } = &self;
        let here = Arrival::now();
        let misplaced = |fate: &Fate, overtaker: Arrival| match overtaker.precedes_this_callback() {
            true => watch.condemn(fate, OUT_OF_ORDER),
            false => fate.doubtful.store(true, SeqCst),
        };
        let Arrivals { latest, attended } = &mut *watch.arrivals();

        // A step begins before anything else of it runs, and ends before the next begins.
        let begins = matches!(call, Call::Begin);
        match latest {
            Some((later, arrival, _)) if later.serial + u64::from(begins) > fate.serial => {
                misplaced(fate, *arrival);
                // Beginning takes the tables from a step that is under way.
                if begins && later.is_awaited() {
                    misplaced(later, *arrival);
                }
            }
            Some((same, arrival, _)) if same.serial == fate.serial => *arrival = here,
            _ => *latest = Some((fate.clone(), here, here.when)),
        }
        // Layers may run in any order, but each appends before it attends.
        match *call {
            Call::Append { layer, first: true } => match attended.get(&layer) {
                Some(&(serial, arrival)) if serial >= fate.serial => misplaced(fate, arrival),
                _ => {}
            },
            Call::Attend { layer } => _ = attended.insert(layer, (fate.serial, here)),
            _ => {}
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        // Attention stores nothing, so the cache does not miss it.
        if !self.done && !matches!(self.call, Call::Attend { .. }) {
            self.watch.condemn(&self.fate, DROPPED);
        }
        self.fate.receipts(self.call).fetch_sub(1, SeqCst);
    }
}
