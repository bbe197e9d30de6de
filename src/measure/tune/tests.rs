//! The search against a model of a large GPU, on a clock that the tests control.

use std::collections::HashSet;
use std::time::Duration;

use super::attention::kv_buckets;
use super::budget::Share;
use super::comparator::Bench;
use super::search::{Task, search};
use super::session::queue;
use super::space::{Bucket, Space};
use super::{TuneOptions, TunedCell};
use crate::error::ensure;
use crate::measure::timer::Resolution;
use crate::ops::tunable::Tunable;
use crate::tuning::{
    AppleSku, Config, Entry, Kernel, Knobs, MatvecConfig, MatvecKnobs, MatvecShape, Profile, Shape,
    Tiling, VecConfig,
};
use crate::{AttentionDesc, Capabilities, Format, MatvecDesc, Result};

const DEFAULT: Config = vec_config([1, 4, 128, 128, 528], 4, 4);
/// No single step leads here from the default, and the model's 114 multiprocessors are not 132.
const BEST: Config = vec_config([1, 4, 256, 256, 228], 4, 8);

const fn vec_config(
    [q, heads, threads, tile, workgroups]: [u32; 5],
    ne: u32,
    value_ne: u32,
) -> Config {
    let tiling = Tiling { q, heads, threads, tile, workgroups, mergers: 0 };
    Config::Vec(VecConfig { tiling, ne, value_ne })
}

/// The model has only the vec kernel.
fn own(config: &Config) -> VecConfig {
    let Config::Vec(own) = config else { panic!("{config}") };
    *own
}

/// Microseconds of a call.
fn ridge(config: &Config, keys: u32) -> f64 {
    let away = |a: u32, b: u32| (f64::from(a) / f64::from(b)).log2().abs();
    let slowness = (1.0 + 0.5 * away(config.threads, config.tile))
        * (1.0 + 0.15 * away(config.threads, BEST.threads))
        * (1.0 + 0.2 * away(own(config).ne, own(&BEST).ne))
        * (1.0 + 0.1 * away(own(config).value_ne, own(&BEST).value_ne))
        * (1.0 + 0.4 * away(config.heads, BEST.heads));
    let wave = 114 * (512 / config.threads).max(1);
    let idle = f64::from(config.workgroups.next_multiple_of(wave)) / f64::from(config.workgroups);
    3.0 + (2.0 + f64::from(keys) / 1500.0) * slowness * idle + f64::from(config.workgroups) / 500.0
}

struct Model {
    device: Capabilities,
    /// True time, in seconds.
    time: f64,
    cost: fn(&Config, u32) -> f64,
    warmed: f64,
    /// How many times slower the device is at some time, and so long after its last warm-up.
    drift: fn(f64, f64) -> f64,
    /// The clock's step in microseconds. Infinite for one that shows only zeros.
    step: f64,
    wrong: fn(&Config) -> bool,
    rng: fastrand::Rng,
    checked: HashSet<Knobs>,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            device: Capabilities::nvidia(),
            time: 0.0,
            cost: ridge,
            warmed: 0.0,
            drift: |_, _| 1.0,
            step: 0.05,
            wrong: |_| false,
            rng: fastrand::Rng::with_seed(1),
            checked: HashSet::new(),
        }
    }
}

impl Bench<Shape> for Model {
    fn capabilities(&self) -> &Capabilities {
        &self.device
    }

    fn now(&self) -> Duration {
        Duration::from_secs_f64(self.time)
    }

    fn resolution(&self) -> Resolution {
        let clock_step = Duration::try_from_secs_f64(self.step / 1e6).unwrap_or_default();
        Resolution { clock_step, ..Resolution::default() }
    }

    fn parallelism(&self) -> usize {
        15
    }

    fn choose(&self, _: u32, knobs: &Knobs) -> Result<Config> {
        let threads = knobs.threads.unwrap_or(DEFAULT.threads);
        let tiling = [
            knobs.q.unwrap_or(DEFAULT.q),
            knobs.heads.unwrap_or(DEFAULT.heads),
            threads,
            knobs.tile.unwrap_or(DEFAULT.tile),
            knobs.workgroups.unwrap_or(132 * (512 / threads.max(1)).max(1)),
        ];
        let config = vec_config(
            tiling,
            knobs.ne.unwrap_or(own(&DEFAULT).ne),
            knobs.value_ne.unwrap_or(own(&DEFAULT).value_ne),
        );
        let legal = knobs.kernel != Some(Kernel::Matrix)
            && [own(&config).ne, own(&config).value_ne].iter().all(|ne| (1..=32).contains(ne))
            && (32..=1024).contains(&threads)
            && (8..=512).contains(&config.tile)
            && config.workgroups > 0;
        ensure(legal, "the configuration", config, "the model lacks it").map(|()| config)
    }

    async fn compile(&mut self, _: &[Config]) -> Result<()> {
        self.time += 1.1;
        Ok(())
    }

    async fn warm_up(&mut self) -> Result<()> {
        self.time += 0.5;
        self.warmed = self.time;
        Ok(())
    }

    async fn is_right(&mut self, config: &Config) -> Result<bool> {
        self.time += 0.003;
        let right = !(self.wrong)(config);
        self.checked.extend(right.then(|| Shape::kernel_of(config)));
        Ok(right)
    }

    async fn run(&mut self, config: &Config, keys: u32, chain: u32) -> Result<Duration> {
        assert!(self.checked.contains(&Shape::kernel_of(config)), "{config} is timed unchecked");
        let work = (self.cost)(config, keys)
            * f64::from(chain)
            * (self.drift)(self.time, self.time - self.warmed);
        let hiccup = if self.rng.u32(..50) == 0 { 500.0 } else { 0.0 };
        let micros = 20.0 + work * (1.0 + 0.01 * self.rng.f64()) + hiccup;
        let ticks = |seconds: f64| (seconds * 1e6 / self.step).floor();
        let shown = (ticks(self.time + micros / 1e6) - ticks(self.time)) * self.step;
        // Binding and recording take time too.
        self.time += (micros + 1000.0) / 1e6;
        Ok(Duration::try_from_secs_f64(shown / 1e6).unwrap_or_default())
    }
}

fn shape() -> Shape {
    (&AttentionDesc::new(32, 8, 128, 1, Format::Q8_0)).into()
}

/// The cells of a search within `budget` seconds, which it must keep.
fn tune(model: &mut Model, start: &str, budget: u64) -> Vec<TunedCell> {
    let (starts, budget) = (vec![start.parse().unwrap()], Duration::from_secs(budget));
    let task = Task {
        shape: shape(),
        buckets: kv_buckets(131_072),
        starts,
        share: Share { fair: budget, most: budget },
    };
    let cells = pollster::block_on(search(model, &task, |_| {})).unwrap();
    assert!(model.now() <= budget, "{:?}", model.now());
    cells
}

#[track_caller]
fn assert_near_best(cells: &[TunedCell]) {
    assert_eq!(cells.len(), 4);
    for cell in cells {
        let Entry::Tuned(config) = cell.entry else { panic!("{cell:?}") };
        for time in &cell.times {
            assert!(
                ridge(&config, time.keys) <= 1.05 * ridge(&BEST, time.keys),
                "{config}: {time:?}"
            );
        }
    }
}

#[test]
fn the_search_finds_joint_moves_and_whole_waves_and_then_stops() {
    let mut model = Model::default();
    assert_near_best(&tune(&mut model, "", 600));
    assert!(model.time < 45.0, "{}", model.time);
}

#[test]
fn a_bad_start_ends_near_the_best() {
    let start = "threads=32 tile=512 ne=32 value_ne=1 heads=1 workgroups=1";
    assert_near_best(&tune(&mut Model::default(), start, 60));
}

#[test]
fn a_drifting_or_coarse_clock_changes_nothing() {
    let drifts: [fn(f64, f64) -> f64; 2] =
        [|time, _| 1.0 + time / 40.0, |time, _| if time % 3.0 < 0.4 { 5.0 } else { 1.0 }];
    for drift in drifts {
        assert_near_best(&tune(&mut Model { drift, ..Model::default() }, "", 60));
    }
    assert_near_best(&tune(&mut Model { step: 65.0, ..Model::default() }, "", 60));
}

#[test]
fn a_device_whose_clock_drops_is_warmed_up_again() {
    let drift = |_, since_warm_up| if since_warm_up < 5.0 { 1.0 } else { 5.0 };
    let cells = tune(&mut Model { drift, ..Model::default() }, "", 60);
    assert_near_best(&cells);
    let mut times = cells.iter().flat_map(|cell| &cell.times);
    assert!(times.all(|time| time.default_micros < 1.1 * ridge(&DEFAULT, time.keys)), "{cells:?}");
}

#[test]
fn a_clock_of_zeros_tunes_nothing() {
    assert_eq!(tune(&mut Model { step: f64::INFINITY, ..Model::default() }, "", 60), []);
}

#[test]
fn small_gains_and_gains_with_a_loss_inside_the_bucket_are_refused() {
    let costs: [fn(&Config, u32) -> f64; 2] = [
        |config, _| if *config == DEFAULT { 20.0 } else { 19.5 },
        // These key counts are neither an end nor the middle of their buckets.
        |config, keys| match (*config == DEFAULT, keys) {
            (true, _) => 20.0,
            (_, 91 | 1448 | 5793 | 32_768) => 21.0,
            _ => 10.0,
        },
    ];
    for cost in costs {
        let cells = tune(
            &mut Model { cost, drift: |time, _| 2.0 - time / 60.0, ..Model::default() },
            "",
            60,
        );
        assert_eq!(cells.iter().map(|cell| cell.entry).collect::<Vec<_>>(), [Entry::Builtin; 4]);
    }
}

#[test]
fn a_wrong_kernel_never_wins() {
    let wrong = |config: &Config| config.threads == BEST.threads;
    let cells = tune(&mut Model { wrong, ..Model::default() }, "threads=256", 60);
    assert_eq!(cells.len(), 4);
    assert!(cells.iter().all(|cell| matches!(cell.entry, Entry::Tuned(config) if !wrong(&config))));
}

#[test]
fn a_slow_device_keeps_the_budget_by_leaving_long_caches_out() {
    let cost = |config: &Config, keys| ridge(config, 1500) * f64::from(keys) * 5.0;
    let cells = tune(&mut Model { cost, ..Model::default() }, "", 60);
    assert_eq!(cells.iter().map(|cell| cell.from_keys).collect::<Vec<_>>(), [0]);
    for budget in [2, 5, 10, 20] {
        tune(&mut Model { cost, ..Model::default() }, "", budget);
        tune(&mut Model::default(), "", budget);
    }
}

/// A Mac on which matvec is best far from the default. It compiles seven kernels at once.
struct Products {
    device: Capabilities,
    shape: MatvecShape,
    best: MatvecConfig,
    time: Duration,
    compiling: Duration,
    compiled: HashSet<MatvecConfig>,
}

impl Products {
    fn micros(&self, config: &MatvecConfig) -> f64 {
        let knobs = |c: &MatvecConfig| [c.threads, c.lanes, c.unroll * c.rounds];
        let away = |(a, b): (u32, u32)| 1.0 + 0.2 * (f64::from(a) / f64::from(b)).log2().abs();
        100.0 * knobs(config).into_iter().zip(knobs(&self.best)).map(away).product::<f64>()
    }
}

impl Bench<MatvecShape> for Products {
    fn capabilities(&self) -> &Capabilities {
        &self.device
    }

    fn now(&self) -> Duration {
        self.time
    }

    fn resolution(&self) -> Resolution {
        Resolution::default()
    }

    fn parallelism(&self) -> usize {
        7
    }

    fn choose(&self, rows: u32, knobs: &MatvecKnobs) -> Result<MatvecConfig> {
        self.shape.choose(&self.device, rows, knobs)
    }

    async fn compile(&mut self, configs: &[MatvecConfig]) -> Result<()> {
        let known = self.compiled.len();
        self.compiled.extend(configs);
        self.time += self.compiling * u32::from(self.compiled.len() > known);
        Ok(())
    }

    async fn warm_up(&mut self) -> Result<()> {
        self.time += Duration::from_millis(500);
        Ok(())
    }

    async fn is_right(&mut self, _: &MatvecConfig) -> Result<bool> {
        Ok(true)
    }

    async fn run(&mut self, config: &MatvecConfig, _: u32, chain: u32) -> Result<Duration> {
        let took = Duration::from_secs_f64(self.micros(config) * f64::from(chain) / 1e6);
        self.time += took + Duration::from_micros(300);
        Ok(took)
    }
}

/// Tunes within a share of `[fair, most]` seconds, where compiling takes so many milliseconds.
fn tune_product(share: [u64; 2], compiling: u64) -> (Products, TunedCell<MatvecConfig>) {
    let device = Capabilities::mac(AppleSku::M1Max);
    let shape = MatvecShape::from(&MatvecDesc::new(Format::Q4_K, 14336, 4096));
    let default = shape.choose(&device, 0, &MatvecKnobs::default()).unwrap();
    let other = |knob: u32, small: u32| if knob > 2 * small { small } else { 4 * knob };
    let (threads, lanes) = (other(default.threads, 64), other(default.lanes, 8));
    let best = MatvecConfig { threads, lanes, unroll: 2, ..default };
    let (time, compiling) = (Duration::ZERO, Duration::from_millis(compiling));
    let mut model = Products { device, shape, best, time, compiling, compiled: HashSet::new() };
    let [fair, most] = share.map(Duration::from_secs);
    let buckets = vec![Bucket { start: 0, sizes: vec![shape.rows] }];
    let task =
        Task { shape, buckets, starts: vec![Default::default()], share: Share { fair, most } };
    let cell = pollster::block_on(search(&mut model, &task, |_| {})).unwrap().remove(0);
    (model, cell)
}

#[test]
fn matvec_ends_near_the_best() {
    let (model, cell) = tune_product([60, 60], 400);
    assert!(matches!(cell.entry, Entry::Tuned(found) if model.micros(&found) < 110.0), "{cell:?}");
    assert!(model.time.as_secs() < 30, "{:?}", model.time);
}

#[test]
fn a_shape_takes_more_than_its_share_only_to_reach_a_result() {
    for (compiling, seconds) in [(400, 2.0..4.0), (2000, 4.0..6.0)] {
        let (model, cell) = tune_product([4, 12], compiling);
        assert!(seconds.contains(&model.time.as_secs_f64()), "{:?}", model.time);
        assert_ne!(cell.entry, Entry::Untuned);
    }
}

#[test]
fn a_sweep_resumes_with_the_shapes_that_have_least() {
    let shapes = &Shape::grid()[..3];
    let mut profile = Profile::new("gpu");
    for (shape, keys) in [(0, 0), (1, 0), (1, 1024)] {
        profile.set(shapes[shape], keys, Entry::Builtin);
    }
    let options = TuneOptions { keys: 2000, resume: true, ..TuneOptions::default() };
    assert_eq!(queue(shapes, &profile, &options), [shapes[2], shapes[0]]);
    assert_eq!(queue(shapes, &profile, &TuneOptions::default()), shapes);
}
