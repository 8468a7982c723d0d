//! Kernels in Rust source, with typed launchers and a struct that the host shares.

use trilby::{Accelerator, Array, float2};

#[trilby::kernels]
mod kernels {
    struct Ball {
        position: float2,
        velocity: float2,
    }

    #[kernel]
    fn fall(kc: KernelContext, balls: &mut Array<Ball>, dt: f32) {
        let ball = &mut balls.array_view()[kc.x];
        ball.velocity.y -= 9.81 * dt;
        ball.position += ball.velocity * dt;
        if ball.position.y < 0.0 {
            ball.velocity.y = 0.8 * ball.velocity.y.abs();
        }
    }
}

fn main() -> trilby::Result<()> {
    let accelerator = Accelerator::new()?;
    let ball = |height| kernels::Ball { position: float2(0.0, height), velocity: float2(1.0, 0.0) };
    let mut balls = Array::from([1.0, 5.0, 25.0].map(ball));

    // The balls stay on the device until they are read.
    for _ in 0..2000 {
        accelerator.launch(kernels::fall(&mut balls, 0.001))?;
    }
    for ball in balls.read()?.iter() {
        println!("after 2 s on {accelerator}: {:.2} m high", ball.position.y);
    }
    Ok(())
}
