//! Whole programs, each from a `.kir` file and from the macro, against plain Rust.

use trilby::{Accelerator, Array, Array2, Array3, Module};

use crate::common::{Outcome, trials};

trials! {
    everywhere: histogram_equalisation, heat_in_a_box, attention;
}

/// The files have work-items that cooperate; these are the same programs as plain loops.
#[trilby::kernels]
mod inline {
    #[kernel]
    fn count(image: &Array2<u8>, counts: &mut Array<u32>) {
        #[parallel]
        for i in 0..image.len() {
            counts.atomic_add(image.flat_view()[i], 1);
        }
    }

    #[kernel]
    fn map(counts: &Array<u32>, image: &mut Array2<u8>) {
        let pixels = image.flat_view();
        #[parallel]
        for i in 0..pixels.len() {
            let mut so_far = 0;
            for level in 0..=pixels[i] {
                so_far += u64::from(counts.get(level));
            }
            pixels[i] = (so_far * 255 / pixels.len() as u64) as u8;
        }
    }

    #[kernel]
    fn step(old: &Array3<f32>, new: &mut Array3<f32>, rate: f32) {
        let (u, next) = (old.array_view(), new.array_view());
        #[parallel]
        for z in 1..old.depth() - 1 {
            #[parallel]
            for y in 1..old.height() - 1 {
                #[parallel]
                for x in 1..old.width() - 1 {
                    let (plane, row) = (&u[z], &u[z][y]);
                    let across =
                        u[z - 1][y][x] + u[z + 1][y][x] + plane[y - 1][x] + plane[y + 1][x];
                    next[z][y][x] =
                        row[x] + rate * (across + row[x - 1] + row[x + 1] - 6.0 * row[x]);
                }
            }
        }
    }

    fn score(query: &[f32], key: &[f32]) -> f32 {
        let mut sum = 0.0;
        for i in 0..query.len() {
            sum += query[i] * key[i];
        }
        sum / f32::sqrt(query.len() as f32)
    }

    #[kernel]
    fn attend(q: &Array2<f32>, k: &Array2<f32>, v: &Array2<f32>, out: &mut Array2<f32>) {
        let (q, k, v, out) = (q.array_view(), k.array_view(), v.array_view(), out.array_view());
        #[parallel]
        for y in 0..q.len() {
            let (row, mut most, mut total) = (&mut out[y], f32::NEG_INFINITY, 0.0);
            for key in 0..k.len() {
                most = most.max(score(&q[y], &k[key]));
            }
            for key in 0..k.len() {
                let weight = (score(&q[y], &k[key]) - most).exp();
                total += weight;
                for x in 0..row.len() {
                    row[x] += weight * v[key][x];
                }
            }
            for x in 0..row.len() {
                row[x] /= total;
            }
        }
    }
}

fn load(name: &str) -> trilby::Result<Module> {
    Module::load(format!("tests/api/programs/{name}.kir"))
}

fn random<T>(count: usize, mut draw: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| draw(&mut rng)).collect()
}

fn histogram_equalisation(accelerator: &Accelerator) -> Outcome {
    let (shape, count) = ([17, 31], 17 * 31);
    let dull = random(count, |rng| rng.u8(20..60) + rng.u8(..30));
    let up_to = |level| dull.iter().filter(|&&other| other <= level).count();
    let expected: Vec<_> = dull.iter().map(|&level| (up_to(level) * 255 / count) as u8).collect();

    let (module, mut image) = (load("equalise")?, Array2::from_shape(shape, &dull)?);
    let (mut counts, mut table) = (Array::<u32>::new(256)?, Array::<u8>::new(256)?);
    let counting = module.kernel("count")?.call().arg(&image).arg(&mut counts);
    accelerator.launch(counting.range(count.next_multiple_of(256)))?;
    accelerator.launch(module.kernel("levels")?.call().arg(&counts).arg(&mut table))?;
    accelerator.launch(module.kernel("map")?.call().arg(&table).arg(&mut image))?;
    assert_eq!(image.to_vec()?, expected);

    let (mut image, mut counts) = (Array2::from_shape(shape, &dull)?, Array::new(256)?);
    accelerator.launch(inline::count(&image, &mut counts))?;
    accelerator.launch(inline::map(&counts, &mut image))?;
    assert_eq!(image.to_vec()?, expected);
    Ok(())
}

fn heat_in_a_box(accelerator: &Accelerator) -> Outcome {
    let (shape @ [depth, height, width], steps, rate) = ([5, 7, 19], 4, 0.15f32);
    let start = random(depth * height * width, |rng| 100.0 * rng.f32());
    let step = |u: Vec<f32>| {
        let cell = |at: usize| {
            let place = [at / (height * width), at / width % height, at % width];
            if place.iter().zip(shape).any(|(&i, length)| i == 0 || i == length - 1) {
                return u[at];
            }
            let neighbours = [height * width, width, 1].map(|apart| [u[at - apart], u[at + apart]]);
            u[at] + rate * (neighbours.as_flattened().iter().sum::<f32>() - 6.0 * u[at])
        };
        (0..u.len()).map(cell).collect()
    };
    let expected = (0..steps).fold(start.clone(), |u, _| step(u));

    let module = load("heat")?;
    for from_file in [true, false] {
        let (mut old, mut new) =
            (Array3::from_shape(shape, &start)?, Array3::from_shape(shape, &start)?);
        for _ in 0..steps {
            accelerator.launch(match from_file {
                true => module.kernel("step")?.call().arg(&old).arg(&mut new).arg(rate),
                false => inline::step(&old, &mut new, rate),
            })?;
            std::mem::swap(&mut old, &mut new);
        }
        assert_eq!(old.to_vec()?, expected);
    }
    Ok(())
}

/// Some scores are far beyond what `exp` can take, unless the greatest is subtracted.
fn attention(accelerator: &Accelerator) -> Outcome {
    let (queries, keys, depth, width) = (5, 11, 40, 35);
    let mut q = random(queries * depth, |rng| rng.f32() - 0.5);
    q[..depth].fill(300.0);
    let (k, v) = (random(keys * depth, |rng| rng.f32()), random(keys * width, |rng| rng.f32()));
    let mut expected = Vec::new();
    for query in q.chunks(depth) {
        let dot = |key: &[f32]| -> f64 {
            query.iter().zip(key).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
        };
        let scores: Vec<_> = k.chunks(depth).map(|key| dot(key) / (depth as f64).sqrt()).collect();
        let weight = |own: &f64| 1.0 / scores.iter().map(|other| (other - own).exp()).sum::<f64>();
        let rows = || scores.iter().map(weight).zip(v.chunks(width));
        expected
            .extend((0..width).map(|x| rows().map(|(w, row)| w * f64::from(row[x])).sum::<f64>()));
    }

    let (q, k) =
        (Array2::from_shape([queries, depth], &q)?, Array2::from_shape([keys, depth], &k)?);
    let v = Array2::from_shape([keys, width], &v)?;
    let (mut first, mut second) = (Array2::new([queries, width])?, Array2::new([queries, width])?);
    let module = load("attention")?;
    let attend = module.kernel("attend")?.call().arg(&q).arg(&k).arg(&v).arg(&mut first);
    accelerator.launch(attend.range([32, queries]))?;
    accelerator.launch(inline::attend(&q, &k, &v, &mut second))?;
    for found in [first.to_vec()?, second.to_vec()?] {
        for (at, (found, expected)) in found.into_iter().zip(&expected).enumerate() {
            assert!((f64::from(found) - expected).abs() < 1e-5, "{at}: {found}, not {expected}");
        }
    }
    Ok(())
}
