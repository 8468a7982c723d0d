//! Two tasks, the first feeding the second on the device, executed for several inputs.

use trilby::{Accelerator, Download, FloatArray, TaskGraph, Upload};

#[trilby::kernels]
mod kernels {
    #[kernel]
    fn weigh(kc: KernelContext, signal: &Array<f32>, weights: &Array<f32>, out: &mut Array<f32>) {
        out.array_view()[kc.x] = signal.array_view()[kc.x] * weights.array_view()[kc.x];
    }

    #[kernel]
    fn pool(kc: KernelContext, fine: &Array<f32>, coarse: &mut Array<f32>) {
        let four = fine.float4_view()[kc.x];
        coarse.array_view()[kc.x] = four.x + four.y + four.z + four.w;
    }
}

fn main() -> trilby::Result<()> {
    let weights: FloatArray = (0..4096).map(|i| i as f32).collect();
    let (mut signal, mut weighted) = (FloatArray::new(4096)?, FloatArray::new(4096)?);
    let mut pooled = FloatArray::new(1024)?;

    let graph = TaskGraph::new("filter")
        .transfer_to_device(Upload::FirstExecution, &weights)
        .transfer_to_device(Upload::EveryExecution, &signal)
        .task("weigh", kernels::weigh(&signal, &weights, &mut weighted))
        .task("pool", kernels::pool(&weighted, &mut pooled))
        .transfer_to_host(Download::EveryExecution, &pooled);
    let mut plan = graph.snapshot()?.plan(&Accelerator::new()?);
    println!("{}", plan.to_dot());

    for level in [1.0, 2.0, 3.0] {
        signal.fill(level)?;
        let profile = plan.profile()?;
        let (up, down) = (profile.uploaded_bytes(), profile.downloaded_bytes());
        let (first, time) = (pooled.get(0)?, profile.kernel_time());
        println!("pooled[0] = {first}; {up} bytes up, {down} down, kernels {time:.1?}");
    }
    Ok(())
}
