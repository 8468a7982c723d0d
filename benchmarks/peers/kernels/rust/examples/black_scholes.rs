use peers::Buffer;
use rayon::prelude::*;

fn normal(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.2316419 * x.abs());
    let series =
        t * (0.31938153 + t * (-0.35656378 + t * (1.7814779 + t * (-1.821256 + t * 1.3302744))));
    let tail = 0.3989423 * (-0.5 * x * x).exp() * series;
    if x < 0.0 { tail } else { 1.0 - tail }
}

#[unsafe(no_mangle)]
extern "C" fn black_scholes(
    spots: Buffer<f32>,
    strikes: Buffer<f32>,
    years: Buffer<f32>,
    rates: Buffer<f32>,
    volatilities: Buffer<f32>,
    mut calls: Buffer<f32>,
    mut puts: Buffer<f32>,
    _n: i32,
) {
    let options = (&*spots, &*strikes, &*years, &*rates, &*volatilities, &mut *calls, &mut *puts);
    options.into_par_iter().for_each(|(&s, &k, &t, &r, &sigma, call, put)| {
        let spread = sigma * t.sqrt();
        let d1 = ((s / k).ln() + (r + 0.5 * sigma * sigma) * t) / spread;
        let d2 = d1 - spread;
        let discounted = k * (-r * t).exp();
        *call = s * normal(d1) - discounted * normal(d2);
        *put = discounted * normal(-d2) - s * normal(-d1);
    });
}
