//! A cache whose Q and K are zero, so that an output is the mean of the values that its token sees.

use wgquant::wgpu::{CommandBuffer, ComputePass, ErrorFilter};
use wgquant::{
    Context, Format, KvCache, KvCacheDesc, KvLayer, LayerBuffers, Paging, Region, Result,
};

const HEAD_SIZE: usize = 32;

pub struct Means<'a> {
    pub context: &'a Context,
    pub cache: KvCache,
    pub layers: Vec<KvLayer>,
    v: Region,
    out: Region,
}

/// Steps of 1, 3 or 8 tokens, in a pool of `pages` of 8 if that is given.
pub fn desc(sequences: u32, pages: Option<u32>) -> KvCacheDesc {
    KvCacheDesc {
        sequences,
        step_sizes: vec![1, 3, 8],
        paging: pages.map(|pages| Paging { page_len: 8, pages }),
        ..KvCacheDesc::new(1, 1, HEAD_SIZE as u32, 64, Format::F16)
    }
}

#[track_caller]
pub fn assert_near(found: f32, expected: f32) {
    assert!((found - expected).abs() <= 1e-3 * expected.abs(), "{found} is not {expected}");
}

/// What `record` records, in a command buffer of its own.
pub fn encode<T>(
    context: &Context,
    record: impl FnOnce(&mut ComputePass<'_>) -> Result<T>,
) -> Result<(CommandBuffer, T)> {
    let mut encoder = context.device().create_command_encoder(&Default::default());
    let value = record(&mut encoder.begin_compute_pass(&Default::default()))?;
    Ok((encoder.finish(), value))
}

impl<'a> Means<'a> {
    /// A cache of two layers, which share their buffers.
    pub fn new(context: &'a Context, desc: &KvCacheDesc) -> Self {
        let zeros = vec![0f32; desc.sequences as usize * 8 * HEAD_SIZE];
        let [q, k, v, out] = [(); 4].map(|()| context.upload(&zeros, 128).unwrap());
        let mut cache = KvCache::new(context, desc).unwrap();
        let buffers = LayerBuffers::new(q, k, &v, &out);
        let layers = (0..2).map(|_| cache.add_layer(&buffers).unwrap()).collect();
        Self { context, cache, layers, v, out }
    }

    pub fn record(&mut self, sequences: &[u32], tokens: u32) -> Result<CommandBuffer> {
        self.record_layers(sequences, tokens, self.layers.len())
    }

    /// Records a step through only the first `layers` layers.
    pub fn record_layers(
        &mut self,
        sequences: &[u32],
        tokens: u32,
        layers: usize,
    ) -> Result<CommandBuffer> {
        let recorded = encode(self.context, |pass| {
            let step = self.cache.step_some(pass, sequences, tokens)?;
            self.layers[..layers].iter().try_for_each(|layer| {
                step.append(pass, layer)?;
                step.attend(pass, layer)
            })
        });
        Ok(recorded?.0)
    }

    /// Submits `commands` with `value` in all of V, and gives each sequence's last output.
    pub fn submit(
        &self,
        commands: impl IntoIterator<Item = CommandBuffer>,
        tokens: u32,
        value: f32,
    ) -> Vec<f32> {
        self.submit_each(commands, tokens, &vec![value; self.cache.lengths().len()])
    }

    /// [`Means::submit`] with a value for each sequence.
    pub fn submit_each(
        &self,
        commands: impl IntoIterator<Item = CommandBuffer>,
        tokens: u32,
        values: &[f32],
    ) -> Vec<f32> {
        let each = tokens as usize * HEAD_SIZE;
        let v = Vec::from_iter(values.iter().flat_map(|value| vec![*value; each]));
        self.context.write(&self.v, &v).unwrap();
        self.context.queue().submit(commands);
        let out: Vec<f32> = self.context.download_blocking(&self.out).unwrap();
        out[..v.len()].chunks(each).map(|rows| rows[each - 1]).collect()
    }

    /// Submits `commands` beside an invalid dispatch, so that wgpu runs none of them.
    pub fn submit_in_vain(&self, commands: CommandBuffer) {
        let scope = self.context.device().push_error_scope(ErrorFilter::Validation);
        let invalid = encode(self.context, |pass| {
            pass.dispatch_workgroups(1, 1, 1);
            Ok(())
        });
        self.context.queue().submit([invalid.unwrap().0, commands]);
        assert!(pollster::block_on(scope.pop()).is_some());
    }

    /// Records a step and submits it.
    pub fn step(&mut self, sequences: &[u32], tokens: u32, value: f32) -> Result<Vec<f32>> {
        let commands = self.record(sequences, tokens)?;
        Ok(self.submit([commands], tokens, value))
    }

    pub fn positions(&self) -> Vec<u32> {
        self.context.download_blocking(&self.cache.positions().into()).unwrap()
    }
}
