//! Awaiting the device without blocking.
//!
//! Outside a browser, wgpu's callbacks run only when the device is polled. A thread that waited for
//! the device would hold a lock that presenting a frame needs. So a future takes a look at the
//! device each time that it is polled, and an alarm has it polled again.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use futures_channel::oneshot::Receiver;

use super::{Context, lost};
use crate::Result;

/// For this long a future only yields to its executor, since short work ends sooner than a sleep.
const YIELDING: Duration = Duration::from_micros(250);
/// After that it sleeps for the time so far divided by this, which bounds how late it can be.
const SLEEP_DIVISOR: u32 = 16;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

impl Context {
    /// What one of the device's callbacks sends to `receiver`.
    pub(crate) async fn callback<T>(&self, mut receiver: Receiver<T>) -> Result<T> {
        if cfg!(target_family = "wasm") {
            return receiver.await.map_err(lost);
        }
        let (began, mut alarm) = (Instant::now(), Alarm::default());
        poll_fn(|task| {
            self.is_idle()?;
            let sent = Pin::new(&mut receiver).poll(task).map_err(lost);
            if sent.is_pending() {
                let waited = began.elapsed();
                let sleep = LONGEST_SLEEP.min(waited / SLEEP_DIVISOR);
                if waited < YIELDING || alarm.set(task.waker(), sleep).is_none() {
                    task.waker().wake_by_ref();
                }
            }
            sent
        })
        .await
    }

    /// Whether a submit would block now, as lavapipe's does until the one before it has run.
    pub(super) fn submit_would_block(&self) -> Result<bool> {
        Ok(!cfg!(target_family = "wasm") && self.capabilities().software && !self.is_idle()?)
    }

    /// Completes when the work that would make a submit block now is done.
    ///
    /// Here a thread does wait for the device: asking for a callback may itself submit, and a busy
    /// caller's queue may never be idle.
    pub(crate) async fn ready_to_submit(&self) -> Result<()> {
        if self.submit_would_block()? {
            #[cfg(not(target_family = "wasm"))]
            {
                let (sender, receiver) = futures_channel::oneshot::channel();
                let device = self.device().clone();
                let _ = thread::Builder::new().name("wgquant wait".to_owned()).spawn(move || {
                    let _ = device.poll(wgpu::PollType::wait_indefinitely());
                    drop(device);
                    sender.send(())
                });
                // A thread that fails drops the sender, and the submit then finds out the rest.
                let _ = receiver.await;
            }
        }
        Ok(())
    }

    /// Runs the callbacks that are due, and tells whether all submitted work is done.
    fn is_idle(&self) -> Result<bool> {
        // Vulkan promises that a wait ends on a lost device, but not that a mere query shows it.
        let look = wgpu::PollType::Wait { submission_index: None, timeout: Some(Duration::ZERO) };
        match catch_unwind(AssertUnwindSafe(|| self.device().poll(look))) {
            Ok(Ok(_)) => Ok(true),
            Ok(Err(wgpu::PollError::Timeout)) => Ok(false),
            Ok(Err(error)) => Err(lost(error)),
            // wgpu panics if the driver reports a loss here. Any other panic is a callback's own.
            Err(panic) => self.create(|| ()).map(|()| resume_unwind(panic)),
        }
    }
}

/// Wakes a task after a delay. Its thread starts on first use, and ends when it is dropped.
#[derive(Default)]
struct Alarm(Option<mpsc::Sender<(Waker, Duration)>>);

impl Alarm {
    /// Replaces any earlier setting. Gives `None` if there is no thread to be had.
    fn set(&mut self, waker: &Waker, delay: Duration) -> Option<()> {
        if self.0.is_none() {
            let (sender, settings) = mpsc::channel();
            let builder = thread::Builder::new().name("wgquant alarm".to_owned());
            builder.spawn(move || Self::ring(&settings)).ok()?;
            self.0 = Some(sender);
        }
        self.0.as_ref()?.send((waker.clone(), delay)).ok()
    }

    fn ring(settings: &mpsc::Receiver<(Waker, Duration)>) {
        let mut setting = settings.recv().ok();
        while let Some((waker, delay)) = setting {
            setting = match settings.recv_timeout(delay) {
                Err(RecvTimeoutError::Timeout) => {
                    waker.wake();
                    settings.recv().ok()
                }
                replacement => replacement.ok(),
            };
        }
    }
}
