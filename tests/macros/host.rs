//! Helpers and `impl`s that are ordinary Rust too.

use trilby::{Accelerator, Array, Packed, Result, float3};

#[trilby::kernels]
mod optics {
    use std::ops::Neg;

    use detail::WEIGHTS;

    mod detail {
        #[host]
        pub(crate) const WEIGHTS: [f32; 2] = [0.25, 0.75];
    }

    #[host]
    struct Ray {
        direction: float3,
        is_inside: bool,
    }

    #[host]
    impl Default for Ray {
        fn default() -> Ray {
            Ray { direction: float3(0.0, 0.0, 1.0), is_inside: false }
        }
    }

    #[host]
    impl Neg for Ray {
        type Output = Ray;

        fn neg(self) -> Ray {
            Ray { direction: -self.direction, is_inside: !self.is_inside }
        }
    }

    /// A struct that holds a view is declared only if it is marked.
    #[host]
    pub(crate) struct Mirrors<'a>(pub(crate) &'a [float3]);

    #[host]
    impl Mirrors<'_> {
        pub(crate) fn reflect(&self, mut ray: Ray) -> Ray {
            for (normal, weight) in self.0.iter().zip(WEIGHTS) {
                ray.direction -= normal * (weight * ray.direction.dot(*normal).abs().rsqrt());
            }
            if ray.is_inside { -ray } else { ray }
        }
    }

    #[host]
    #[expect(
        clippy::needless_range_loop,
        reason = "it is linted as Rust, and must go over a range"
    )]
    fn total(numbers: &[i32]) -> i32 {
        let mut sum = 0;
        #[parallel]
        for at in 0..numbers.len() {
            sum += numbers[at] * at as i32;
        }
        sum
    }

    #[kernel]
    fn trace(kc: KernelContext, normals: &Array<float3>, rays: &mut Array<Ray>) {
        assert_eq!(total(&[5, 6, 7]), 20);
        rays.set(kc.x, Mirrors(normals.array_view()).reflect(rays.get(kc.x)));
    }

    #[cfg(test)]
    mod tests {
        #[test]
        fn a_private_helper_has_a_unit_test() {
            let numbers: Vec<i32> = (5..8).collect();
            assert_eq!(super::total(&numbers), 20);
        }
    }
}

#[test]
fn the_host_and_a_kernel_run_one_text() -> Result<()> {
    let normals = [float3(0.6, 0.0, 0.8), float3(0.1, 0.7, 0.3)];
    let before = [optics::Ray::default(), -optics::Ray::default()];
    let mut rays = Array::from(before.map(Packed::new));
    Accelerator::new()?.launch(optics::trace(&Array::from(normals), &mut rays))?;
    let after = before.map(|ray| optics::Mirrors(&normals).reflect(ray));
    assert_ne!(after, before);
    assert_eq!(rays.to_vec()?, after.map(Packed::new));
    Ok(())
}
