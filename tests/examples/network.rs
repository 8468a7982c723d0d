//! The network of two layers.

#[allow(dead_code, reason = "it is a whole program")]
#[path = "../../examples/network.rs"]
mod example;

use example::Network;
use trilby::{Accelerator, Array, Array2, f16};
use trilby_backends::Device;

use crate::support::{self, Failed, Trial};

const COUNT: usize = 17;
const PIXELS: usize = 20;

pub(crate) fn trials() -> Vec<Trial> {
    support::on_every_device(
        "network::moves_only_images_and_classes",
        moves_only_images_and_classes,
    )
}

fn moves_only_images_and_classes(device: &Device) -> Result<(), Failed> {
    let (accelerator, network) =
        (Accelerator::open(&device.info().id)?, Network::random(PIXELS, 12, 5)?);
    let (mut images, mut classes) = (Array2::new([COUNT, PIXELS])?, Array::new(COUNT)?);
    let mut plan = network.plan(&accelerator, &images, &mut classes)?;
    plan.warm_up()?;
    for seed in 0..2 {
        fastrand::Rng::with_seed(seed).fill(&mut images.write()?);
        let profile = plan.profile()?;
        let transfers = profile.events().iter().filter(|event| event.reason.is_some());
        let moved: Vec<_> = transfers.map(|event| &*event.name).collect();
        let ends =
            if device.has_own_memory() { &["normalise.images", "choose.classes"][..] } else { &[] };
        assert_eq!(moved, ends);
        let right: Vec<_> =
            images.read()?.chunks(PIXELS).map(|image| classify(&network, image)).collect();
        assert!(right.iter().any(|&class| class != right[0]), "the images should differ");
        assert_eq!(classes.to_vec()?, right);
    }
    assert_eq!(accelerator.traffic().downloads, 2 * u64::from(device.has_own_memory()));
    Ok(())
}

fn classify(network: &Network, image: &[u8]) -> i32 {
    let layer = |inputs: &[f64], weights: &Array2<f16>| -> Vec<f64> {
        let term = |y: usize, x| inputs[y] * weights.get([y, x]).unwrap().to_f64();
        (0..weights.shape()[1]).map(|x| (0..inputs.len()).map(|y| term(y, x)).sum()).collect()
    };
    let inputs: Vec<_> = image.iter().map(|&byte| f64::from(byte) / 127.5 - 1.0).collect();
    let mut hidden = layer(&inputs, &network.first);
    for (value, bias) in hidden.iter_mut().zip(network.first_bias.to_vec().unwrap()) {
        let x = *value + bias.to_f64();
        *value = 0.5 * x * (1.0 + (0.79788456 * (x + 0.044715 * x.powi(3))).tanh());
    }
    let scores =
        layer(&hidden, &network.second).into_iter().zip(network.second_bias.to_vec().unwrap());
    let scores = scores.map(|(score, bias)| score + f64::from(bias)).enumerate();
    scores.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0 as i32
}
