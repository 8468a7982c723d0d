//! Arrays on the host.

use std::panic::{AssertUnwindSafe, catch_unwind};

use trilby::*;

use crate::common::{Outcome, iota, refused, trials};

trials! {
    host: constructors_agree, sizes_past_a_limit_are_errors, memory_is_aligned_and_stays,
        indices_are_checked_on_every_axis, concat_joins_the_outer_axis, slices_share_memory,
        views_share_memory, guards_exclude_what_conflicts, indexing_borrows_until_a_mutable_use,
        the_header_lies_before_the_data, wrap_checks_first, typed_and_untyped_convert,
        small_floats_read_as_f32_and_pairs;
}

fn constructors_agree() -> Outcome {
    let bytes = [1, 0, 2, 0, 0, 1];
    let all: [ShortArray; 5] = [
        Array::from_slice(&[1, 2, 256])?,
        vec![1, 2, 256].into(),
        [1, 2, 256].into(),
        [1, 2, 256].into_iter().collect(),
        Array::from_bytes(&bytes)?,
    ];
    for mut array in all {
        assert_eq!((array.len(), array.element_size(), array.byte_size()), (3, 2, 6));
        assert_eq!(*array.bytes()?, bytes);
        array.fill(7)?;
        assert_eq!(array.to_vec()?, [7; 3]);
        array.clear()?;
        assert_eq!(array.to_vec()?, [0; 3]);
    }
    assert_eq!(DoubleArray::new(2)?.to_vec()?, [0.0; 2]);
    assert!(FloatArray::new(0)?.read()?.is_empty());
    refused(ShortArray::from_bytes(&bytes[..5]), "5 bytes are not a whole number of `i16`");
    refused(Array2::from_shape([2, 2], &[1, 2, 3]), "3 elements do not fit a shape of [2, 2]");
    Ok(())
}

fn sizes_past_a_limit_are_errors() -> Outcome {
    refused(ByteArray::new(1 << 31), "limit of 2147483647 elements");
    refused(Array2::<u8>::new([1 << 16, 1 << 15]), "limit of 2147483647 elements");
    refused(Array3::<u8>::new([usize::MAX, usize::MAX, 0]), "limit of 2147483647 elements");
    refused(Array::<[f64; 1 << 24]>::new(1 << 30), "not enough memory");
    refused(AnyArray::new(Type::I32, &[]), "1 to 4 axes");
    refused(AnyArray::new(Type::Context, &[1]), "cannot hold `KernelContext`");
    Ok(())
}

fn memory_is_aligned_and_stays() -> Outcome {
    for length in 0..70 {
        let array = ByteArray::new(length)?;
        let address = array.read()?.as_ptr().addr();
        assert_eq!(address % 64, 0);
        let moved = Box::new(array);
        assert_eq!(moved.read()?.as_ptr().addr(), address);
    }
    Ok(())
}

fn indices_are_checked_on_every_axis() -> Outcome {
    let mut grid = Array2::from_shape([2, 3], &[0, 1, 2, 3, 4, 5])?;
    grid[[0, 1]] += 10;
    grid.set([1, 2], grid[[0, 1]] + grid.get([1, 0])?)?;
    assert_eq!(grid.to_vec()?, [0, 11, 2, 3, 4, 14]);
    refused(grid.get([0, 3]), "the index [0, 3] is outside a shape of [2, 3]");
    refused(grid.set([2, 0], 1), "outside");
    assert!(catch_unwind(AssertUnwindSafe(|| grid[[0, 3]])).is_err());
    Ok(())
}

fn concat_joins_the_outer_axis() -> Outcome {
    assert_eq!(Array::concat(&[&iota(2), &iota(0), &iota(3)])?.to_vec()?, [0, 1, 0, 1, 2]);
    assert!(IntArray::concat(&[])?.is_empty());
    let (tall, wide) = (iota(6).reshape([3, 2])?, iota(6).reshape([2, 3])?);
    assert_eq!(Array::concat(&[&tall, &tall])?.shape(), [6, 2]);
    refused(Array::concat(&[&tall, &wide]), "shapes [3, 2] and [2, 3] do not join");
    Ok(())
}

fn slices_share_memory() -> Outcome {
    let mut whole = iota(8);
    let mut inner = whole.slice(2, 5)?.slice(1, 3)?;
    assert_eq!(inner.read()?.as_ptr(), whole.read()?[3..].as_ptr());
    inner.set(0, -3)?;
    whole.set(4, -4)?;
    assert_eq!(whole.get(3)?, -3);
    assert!(whole.slice(8, 0)?.is_empty());
    refused(whole.slice(6, 3), "a slice of 3 from 6 does not fit a length of 8");
    refused(whole.slice(usize::MAX, 2), "does not fit");
    assert_eq!(whole.reshape([4, 2])?.slice(3, 1)?.to_vec()?, [6, 7]);
    drop(whole);
    assert_eq!(inner.to_vec()?, [-3, -4, 5]);
    Ok(())
}

fn views_share_memory() -> Outcome {
    let eight = Fp8Array::from([f8e4m3::from_bits(0x3C)]);
    assert_eq!((eight.get_f32(0)?, eight.reinterpret::<f8e5m2>()?.get_f32(0)?), (1.5, 1.0));
    eight.reinterpret::<u8>()?.set(0, 0x38)?;
    assert_eq!(eight.get_f32(0)?, 1.0);
    assert_eq!(iota(8).reinterpret::<int4>()?.get(1)?, int4(4, 5, 6, 7));
    refused(iota(7).reinterpret::<int4>(), "the array has 28");
    refused(iota(7).slice(1, 2)?.reinterpret::<i64>(), "not aligned");
    refused(iota(7).reshape([2, 3]), "needs 24 bytes");
    Ok(())
}

fn guards_exclude_what_conflicts() -> Outcome {
    let whole = iota(8);
    let (mut left, mut right) = (whole.slice(0, 4)?, whole.slice(4, 4)?);
    let reading = whole.read()?;
    assert_eq!(left.get(1)?, 1);
    refused(left.set(0, 1), "a guard from `read`");
    refused(left.fill(1), "a guard from `read`");
    drop(reading);
    let (mut first, mut second) = (left.write()?, right.write()?);
    std::mem::swap(&mut first[0], &mut second[0]);
    refused(whole.get(0), "a guard from `write`");
    drop((first, second));
    assert_eq!(whole.to_vec()?, [4, 1, 2, 3, 0, 5, 6, 7]);
    Ok(())
}

fn indexing_borrows_until_a_mutable_use() -> Outcome {
    let mut whole = iota(4);
    whole[0] = 9;
    let mut part = whole.slice(0, 2)?;
    part.set(1, 8)?;

    let first = &whole[0];
    refused(part.set(0, 1), "borrowed by `array[index]`");
    assert_eq!((*first, part.get(1)?), (9, 8));
    let last = &mut whole[1];
    refused(part.get(1), "borrowed by `array[index]`");
    *last = 7;
    let shared = &whole[1];
    assert_eq!(whole.get(1)?, 7);
    refused(part.set(1, 1), "borrowed by `array[index]`");
    assert_eq!(*shared, 7);

    whole.set(3, 0)?;
    part[0] = 5;
    drop(part);
    assert_eq!(whole.to_vec()?, [5, 7, 2, 0]);
    Ok(())
}

fn the_header_lies_before_the_data() -> Outcome {
    let array = FloatArray::from([1.0, 2.0]);
    let all = array.bytes_with_header()?;
    assert_eq!(&all[..16], b"f32\0\0\0\0\0\x02\0\0\0\0\0\0\0");
    assert_eq!(all[16..].as_ptr(), array.bytes()?.as_ptr());
    assert_eq!(all.len(), 24);
    refused(array.slice(0, 2)?.bytes_with_header(), "has no header");
    Ok(())
}

fn wrap_checks_first() -> Outcome {
    let saved = iota(3).bytes_with_header()?.to_vec();
    let memory = saved.clone();
    let address = memory[16..].as_ptr();
    let wrapped = IntArray::wrap(memory)?;
    assert_eq!((wrapped.to_vec()?, wrapped.bytes()?.as_ptr()), (vec![0, 1, 2], address));
    assert_eq!(*wrapped.bytes_with_header()?, saved);

    refused(FloatArray::wrap(saved.clone()), "the header is for `i32`, not for `f32`");
    refused(IntArray::wrap(saved[..15].to_vec()), "too few for a header");
    refused(IntArray::wrap(saved[..27].to_vec()), "counts 3 of `i32`, but only 11 bytes follow");
    refused(IntArray::wrap([&saved[..8], &[0xFF; 8]].concat()), "only 0 bytes follow");
    refused(IntArray::wrap(&mut [&[0], &saved[..]].concat().leak()[1..]), "not aligned");
    let pairs = Array::from([[1, 2]]).bytes_with_header()?.to_vec();
    refused(Array::<[u32; 2]>::wrap(pairs.clone()), "another type");
    assert_eq!(Array::<[i32; 2]>::wrap(pairs)?.get(0)?, [1, 2]);
    Ok(())
}

fn typed_and_untyped_convert() -> Outcome {
    let untyped = || AnyArray::new(Type::I32, &[1, 2]);
    let mut any = untyped()?;
    any.bytes_mut()?[4] = 5;
    let typed = Array2::<i32>::try_from(any)?;
    assert_eq!(typed.to_vec()?, [0, 5]);
    assert_eq!(AnyArray::from(typed).shape(), [1, 2]);
    refused(IntArray::try_from(untyped()?), "a 2-D array of `i32` is not a 1-D array of `i32`");
    refused(Array2::<u32>::try_from(untyped()?), "not a 2-D array of `u32`");
    #[cfg(feature = "ndarray")]
    {
        let turned = iota(6).reshape([2, 3])?.to_ndarray()?.reversed_axes();
        assert_eq!(Array2::try_from(&turned)?.to_vec()?, [0, 3, 1, 4, 2, 5]);
    }
    Ok(())
}

fn small_floats_read_as_f32_and_pairs() -> Outcome {
    let mut halves = HalfFloatArray::new(5)?;
    halves.set_f32(0, 0.1)?;
    assert_eq!((halves.get(0)?.to_bits(), halves.get_f32(0)?), (0x2E66, 819.0 / 8192.0));
    let pair = half2(f16::from_f32(1.0), f16::from_f32(-2.0));
    halves.set_half2(2, pair)?;
    assert_eq!((halves.get_half2(2)?, halves.get_f32(3)?), (pair, -2.0));
    refused(halves.get_half2(1), "even index");
    refused(halves.set_half2(4, pair), "outside");
    Ok(())
}
