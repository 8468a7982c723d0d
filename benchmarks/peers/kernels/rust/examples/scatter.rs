use peers::Buffer;

/// On one thread, as safe Rust can share the bins only as atomics.
#[unsafe(no_mangle)]
extern "C" fn scatter(keys: Buffer<i32>, amounts: Buffer<i32>, mut bins: Buffer<i32>, _n: i32) {
    for (&key, amount) in keys.iter().zip(amounts.iter()) {
        bins[key as usize] += amount;
    }
}
