//! No call waits for the device, so a caller's frame loop goes on while earlier work runs.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{self, Poll, Wake, Waker};

use pollster::block_on;
use wgquant::{Context, Error, Format, Options, cpu, sample, wgpu};

/// A device of its own, and a kernel that keeps it busy.
struct Busy {
    adapter: wgpu::Adapter,
    context: Context,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
}

impl Busy {
    const SOURCE: &str = "
        @group(0) @binding(0) var<storage, read_write> state: u32;
        @compute @workgroup_size(1) fn main() {
            var x = state;
            for (var i = 0u; i < 60000u; i++) { x = (x ^ (x >> 7u)) * 2654435761u + i; }
            state = x;
        }";

    fn open() -> Self {
        let adapter = block_on(Context::instance().request_adapter(&Default::default())).unwrap();
        let (device, queue) = block_on(adapter.request_device(&Default::default())).unwrap();
        let context =
            block_on(Context::new(&adapter, &device, &queue, &Options::portable())).unwrap();
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(Self::SOURCE.into()),
        });
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let state = context.allocate(4, 4).unwrap();
        let resource = state.binding(context.capabilities()).unwrap();
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
        });
        Self { adapter, context, pipeline, bindings }
    }

    fn submit(&self, dispatches: u32) {
        let (device, queue) = (self.context.device(), self.context.queue());
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        (0..dispatches).for_each(|_| pass.dispatch_workgroups(1, 1, 1));
        drop(pass);
        queue.submit([encoder.finish()]);
    }

    /// The result of a `call` that returned while work submitted before it was unfinished.
    ///
    /// The work grows until that is seen, so a slow host passes too. A call that waits never does.
    #[track_caller]
    fn overtaken_by<T>(&self, mut call: impl FnMut() -> T) -> T {
        let (device, queue) = (self.context.device(), self.context.queue());
        for dispatches in [256, 1024, 4096, 16384] {
            self.submit(dispatches);
            let (sender, done) = mpsc::channel();
            queue.on_submitted_work_done(move || _ = sender.send(()));
            let result = call();
            device.poll(wgpu::PollType::Poll).unwrap();
            if done.try_recv().is_err() {
                return result;
            }
        }
        panic!("the call returned only when the device had finished");
    }

    /// A future from `start` that was polled, and left pending, behind unfinished work.
    #[track_caller]
    fn pending<F: Future + Send>(&self, waker: &Waker, start: impl Fn() -> F) -> Pin<Box<F>> {
        let (future, pending) = self.overtaken_by(|| {
            let mut future = Box::pin(start());
            let mut poll = || future.as_mut().poll(&mut task::Context::from_waker(waker));
            let pending = (0..100).all(|_| matches!(poll(), Poll::Pending));
            // Like presenting a frame, this waits for any thread that is waiting for the device.
            // A software adapter has such a thread.
            if !self.context.capabilities().software {
                let doomed = self.context.allocate(4, 4).unwrap();
                doomed.slices().for_each(|slice| slice.buffer().destroy());
            }
            (future, pending)
        });
        assert!(pending);
        future
    }

    /// The output of such a future, when another executor takes it over.
    #[track_caller]
    fn completed<F: Future + Send>(&self, start: impl Fn() -> F) -> F::Output {
        block_on(self.pending(Waker::noop(), start))
    }
}

#[test]
fn a_download_is_pending_behind_queued_work() {
    let busy = Busy::open();
    let region = busy.context.upload(&[1u32, 2, 3], 4).unwrap();
    assert_eq!(busy.completed(|| busy.context.download::<u32>(&region)), Ok(vec![1, 2, 3]));
}

#[test]
fn running_and_finishing_are_pending_behind_queued_work() {
    let busy = Busy::open();
    assert_eq!(busy.completed(|| busy.context.run(|_| Ok(()))), Ok(()));
    assert_eq!(busy.completed(|| busy.context.finish()), Ok(()));
}

#[test]
fn a_helper_is_pending_behind_queued_work() {
    let (busy, blocks) = (Busy::open(), sample::blocks(Format::Q8_0, 1, 64).unwrap());
    // A software driver compiles only between submissions.
    busy.context.dequantize_blocking::<f32>(Format::Q8_0, &blocks).unwrap();
    let values = busy.completed(|| busy.context.dequantize::<f32>(Format::Q8_0, &blocks));
    assert_eq!(values, cpu::dequantize(Format::Q8_0, &blocks));
}

#[test]
fn joining_a_device_is_pending_behind_queued_work() {
    let (busy, options) = (Busy::open(), Options::portable());
    let (device, queue) = (busy.context.device(), busy.context.queue());
    let joined = busy.completed(|| Context::new(&busy.adapter, device, queue, &options)).unwrap();
    assert_eq!(joined.run_blocking(|_| Ok(())), Ok(()));
}

#[test]
fn a_download_completes_in_a_loop_that_never_lets_the_device_idle() {
    let busy = Busy::open();
    let region = busy.context.upload(&[5u32], 4).unwrap();
    let mut download = Box::pin(busy.context.download::<u32>(&region));
    let frame = |_| {
        busy.submit(16);
        match download.as_mut().poll(&mut task::Context::from_waker(Waker::noop())) {
            Poll::Ready(values) => Some(values),
            Poll::Pending => None,
        }
    };
    assert_eq!((0..2000).find_map(frame), Some(Ok(vec![5])));
}

#[test]
fn a_large_upload_returns_ahead_of_queued_work_and_keeps_its_place_among_writes() {
    const LEN: usize = (33 << 20) + 3;
    let (busy, mut bytes) = (Busy::open(), Vec::from_iter(0..251u8).repeat(LEN / 251 + 1));
    let context = &busy.context;
    bytes.truncate(LEN);
    let region = busy.overtaken_by(|| context.upload(&bytes, 1).unwrap());
    assert!(context.download_blocking::<u8>(&region).unwrap() == bytes);
    let one_piece = context.upload(&bytes[..32 << 20], 1).unwrap();
    assert!(context.download_blocking::<u8>(&one_piece).unwrap() == bytes[..32 << 20]);

    bytes.reverse();
    context.write(&region, &[7u8; 8]).unwrap();
    context.write(&region, &bytes).unwrap();
    context.write(&region, &[9u8; 4]).unwrap();
    bytes[..4].fill(9);
    assert!(context.download_blocking::<u8>(&region).unwrap() == bytes);
}

#[test]
fn a_device_that_is_lost_under_a_pending_future_is_an_error() {
    let (first, second) = (Busy::open(), Busy::open());
    let region = first.context.allocate(4, 4).unwrap();
    let download = first.pending(Waker::noop(), || first.context.download::<u32>(&region));
    first.context.device().destroy();
    let finish = second.pending(Waker::noop(), || second.context.finish());
    second.context.device().destroy();
    for outcome in [block_on(download).map(drop), block_on(finish)] {
        assert!(matches!(outcome, Err(Error::DeviceLost(_))), "{outcome:?}");
    }
}

#[test]
fn a_pending_future_wakes_its_task_and_a_dropped_one_lets_go_of_it() {
    struct Task(mpsc::Sender<()>);
    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
        }
    }
    let (busy, (sender, wakes)) = (Busy::open(), mpsc::channel());
    let waker = Waker::from(Arc::new(Task(sender)));
    drop(busy.pending(&waker, || busy.context.finish()));
    let mut finish = busy.pending(&waker, || busy.context.finish());
    while finish.as_mut().poll(&mut task::Context::from_waker(&waker)).is_pending() {
        wakes.recv().unwrap();
    }
    drop((finish, waker));
    let patience = std::time::Duration::from_secs(60);
    let end = std::iter::repeat_with(|| wakes.recv_timeout(patience)).find_map(Result::err);
    assert_eq!(end, Some(mpsc::RecvTimeoutError::Disconnected));
}
