//! Results do not depend on the floating-point mode of the host's threads.

use trilby::*;

use crate::common::{Outcome, trials};

trials! {
    host: a_thread_that_flushes_subnormals_changes_nothing;
}

/// Makes this thread, and those that it starts, take subnormals as 0, as audio code does.
#[allow(unsafe_code)]
fn flush_subnormals() {
    // SAFETY: the thread ends with the test, and computes no float itself meanwhile.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("ldmxcsr [{}]", in(reg) &0x9FC0u32, options(nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("msr fpcr, {}", in(reg) 1u64 << 24, options(nostack));
    }
}

fn a_thread_that_flushes_subnormals_changes_nothing() -> Outcome {
    // The constant is folded, and the loop is long enough for other threads to take a share.
    let text = "#[kernel] fn k(kc: KernelContext, bits: &mut Array<u32>) {
        let mut x = f32::from_bits(bits.get(kc.x));
        for _ in 0..bits.len() / 64 { x = x * 2.0 * 0.5; }
        bits.set(kc.x, (x + f32::MIN_POSITIVE / 4.0).to_bits());
    }";
    let run = || -> Result<Vec<Vec<u32>>> {
        flush_subnormals();
        let module = Module::parse("k.kir", text)?;
        let on = |(device, length)| {
            let mut bits: Array<u32> = std::iter::repeat_n(6, length).collect();
            Accelerator::open(device)?.launch(module.kernel("k")?.call().arg(&mut bits))?;
            bits.to_vec()
        };
        [("interp", 64), ("cpu", 1 << 13)].into_iter().map(on).collect()
    };
    for bits in std::thread::scope(|scope| scope.spawn(run).join().expect("it does not panic"))? {
        assert!(bits.iter().all(|&bits| bits == 6 + (1 << 21)), "{:?}", &bits[..4]);
    }
    Ok(())
}
