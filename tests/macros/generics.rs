//! The typed launchers of generic kernels.

use trilby::{Accelerator, Array, Packed, Result, f16, float2};

use maths::folds::{Greatest, Total};
use maths::{Pair, Sign};

#[trilby::kernels]
mod maths {
    struct Pair<T>(T, T);

    enum Sign<T> {
        Minus(T),
        Plus(T),
    }

    mod folds {
        pub trait Fold {
            fn join<T>(a: T, b: T) -> T;
        }

        pub struct Total;
        pub struct Greatest;

        impl Fold for Total {
            fn join<T>(a: T, b: T) -> T {
                a + b
            }
        }

        impl Fold for Greatest {
            fn join<T>(a: T, b: T) -> T {
                a.max(b)
            }
        }

        #[kernel]
        fn window<F: Fold, T, const N: usize>(
            kc: KernelContext,
            x: &Array<T>,
            by: [T; N],
            y: &mut Array<T>,
        ) {
            let terms = x.array_view()[kc.x..].iter().zip(by).map(|(&x, by)| x * by);
            y.set(kc.x, terms.reduce(F::join).unwrap());
        }
    }

    #[kernel]
    fn flip<T>(kc: KernelContext, pairs: &mut Array<Pair<T>>, first: &mut Array<Sign<T>>) {
        let Pair(a, b) = pairs.get(kc.x);
        pairs.set(kc.x, Pair(b, a));
        first.set(kc.x, Sign::Plus(a));
    }
}

#[test]
fn each_list_of_arguments_is_an_instance() -> Result<()> {
    let accelerator = Accelerator::new()?;
    let mut sums = Array::new(2)?;
    accelerator.launch(maths::folds::window::<Total, _, _>(
        &Array::from([1u8, 2, 3]),
        [10, 1],
        &mut sums,
    )?)?;
    assert_eq!(sums.to_vec()?, [12, 23]);
    let (points, mut peaks) =
        (Array::from([float2(1.0, 9.0), float2(5.0, 2.0), float2(0.0, 0.0)]), Array::new(1)?);
    accelerator.launch(maths::folds::window::<Greatest, _, _>(
        &points,
        [float2::splat(2.0); 3],
        &mut peaks,
    )?)?;
    assert_eq!(peaks.to_vec()?, [float2(10.0, 18.0)]);
    Ok(())
}

#[test]
fn generic_types_are_arguments_and_elements() -> Result<()> {
    let [a, b] = [Sign::Minus(f16::from_f32(1.5)), Sign::Plus(f16::from_f32(2.0))].map(Packed::new);
    let (mut pairs, mut first) = (Array::from([Pair(a, b)]), Array::new(1)?);
    Accelerator::new()?.launch(maths::flip(&mut pairs, &mut first)?)?;
    assert_eq!((pairs.get(0)?, first.get(0)?.get()), (Pair(b, a), Sign::Plus(a)));
    Ok(())
}

#[test]
fn an_argument_that_does_not_fit_is_an_error() -> Result<()> {
    let (x, mut y) = (Array::from([1.0f32]), Array::new(1)?);
    let error =
        maths::folds::window::<f32, _, _>(&x, [1.0], &mut y).map(drop).unwrap_err().to_string();
    assert!(
        error.contains("`f32` does not implement `Fold`") && error.contains("generics.rs"),
        "{error}"
    );
    Ok(())
}
