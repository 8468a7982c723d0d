//! A network of two layers. A kernel of our own feeds the library's matrix products, and only the
//! images and the verdicts cross to and from the device.

use trilby::{
    Accelerator, Array, Array2, Download, ExecutionPlan, Result, TaskGraph, Upload, f16, library,
};

#[trilby::kernels]
mod kernels {
    /// Spreads bytes over -1 to 1.
    #[kernel]
    fn normalise(kc: KernelContext, images: &Array2<u8>, inputs: &mut Array2<f16>) {
        inputs.set(kc.y, kc.x, (images.get(kc.y, kc.x) as f32 / 127.5 - 1.0) as f16);
    }

    /// Gives each image the class with the highest score.
    #[kernel]
    fn choose(kc: KernelContext, scores: &Array2<f32>, classes: &mut Array<i32>) {
        let row = &scores.array_view()[kc.x];
        let mut best = 0;
        for class in 1..row.len() {
            if row[class] > row[best] {
                best = class;
            }
        }
        classes.set(kc.x, best);
    }
}

/// `scores = gelu(inputs first + first_bias) second + second_bias`, with a row for each image.
pub(crate) struct Network {
    pub(crate) first: Array2<f16>,
    pub(crate) first_bias: Array<f16>,
    pub(crate) second: Array2<f16>,
    pub(crate) second_bias: Array<f32>,
}

impl Network {
    /// An untrained network.
    pub(crate) fn random(pixels: usize, hidden: usize, classes: usize) -> Result<Network> {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut weights = |count, size: f32| -> Array<f16> {
            (0..count).map(|_| f16::from_f32(size * (rng.f32() - 0.5))).collect()
        };
        Ok(Network {
            first: weights(pixels * hidden, 0.5).reshape([pixels, hidden])?,
            first_bias: weights(hidden, 1.0),
            second: weights(hidden * classes, 0.5).reshape([hidden, classes])?,
            second_bias: weights(classes, 1.0).read()?.iter().map(|bias| bias.to_f32()).collect(),
        })
    }

    /// A plan that sets `classes` from whatever `images` then holds.
    pub(crate) fn plan(
        &self,
        accelerator: &Accelerator,
        images: &Array2<u8>,
        classes: &mut Array<i32>,
    ) -> Result<ExecutionPlan> {
        let Network { first, first_bias, second, second_bias } = self;
        let count = classes.len();
        let mut inputs = Array2::<f16>::new([count, images.shape()[1]])?;
        let mut hidden = Array2::<f16>::new([count, first_bias.len()])?;
        let mut scores = Array2::<f32>::new([count, second_bias.len()])?;
        let graph = TaskGraph::new("network")
            .transfer_to_device(Upload::EveryExecution, images)
            .task("normalise", kernels::normalise(images, &mut inputs))
            .task("first", library::gemm(&inputs, first, &mut hidden).bias(first_bias).gelu())
            .task("second", library::gemm(&hidden, second, &mut scores).bias(second_bias))
            .task("choose", kernels::choose(&scores, classes))
            .transfer_to_host(Download::EveryExecution, classes);
        Ok(graph.snapshot()?.plan(accelerator))
    }
}

fn main() -> Result<()> {
    let (count, pixels) = (1024, 28 * 28);
    let network = Network::random(pixels, 512, 10)?;
    let (mut images, mut classes) = (Array2::new([count, pixels])?, Array::new(count)?);
    let mut plan = network.plan(&Accelerator::new()?, &images, &mut classes)?;
    plan.warm_up()?;

    for seed in 0..3 {
        fastrand::Rng::with_seed(seed).fill(&mut images.write()?);
        let profile = plan.profile()?;
        let (up, down) = (profile.uploaded_bytes(), profile.downloaded_bytes());
        let (first, time) = (&classes.read()?[..8], profile.kernel_time());
        println!("classes {first:?}; {up} bytes up, {down} down, kernels {time:.1?}");
    }
    Ok(())
}
