//! Builds a kernel with Rust calls, shows what the passes make of it, and runs it.

use trilby::builder::Builder;
use trilby::{Accelerator, IntArray, Module, Scalar, Type};

fn main() -> trilby::Result<()> {
    let collatz = Builder::kernel("collatz", |b| {
        let kc = b.context("kc");
        let steps = b.param("steps", Type::buffer_mut(1, Scalar::I32)).array_view();
        let n = b.var("n", kc.x() + 1);
        let count = b.var("count", 0);
        let step = || b.if_else((n.get() % 2).eq(0), || n.get() / 2, || 3 * n.get() + 1);
        b.while_(
            || n.get().gt(1),
            |_| {
                n.set(step());
                count.set(count.get() + 1);
            },
        );
        steps.set(kc.x(), count.get());
    })?;
    let module = Module::from_kernels([collatz])?;
    let kernel = module.kernel("collatz")?;
    if let Some(last) = kernel.dumps().last() {
        println!("{last}");
    }

    let accelerator = Accelerator::new()?;
    let mut steps = IntArray::new(1000)?;
    accelerator.launch(kernel.call().arg(&mut steps))?;
    println!("27 reaches 1 in {} steps, on {accelerator}", steps.get(26)?);
    Ok(())
}
