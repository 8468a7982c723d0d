//! The times of one benchmark, their statistics, and its result line.

use std::time::Duration;

use super::{BenchmarkDriver, Timing};
use crate::DeviceInfo;

/// The times of one benchmark on one device, or of its baseline.
#[derive(Clone, Debug)]
pub struct Measurement {
    name: String,
    sizes: Vec<usize>,
    device: Option<DeviceInfo>,
    timing: Timing,
    first: Duration,
    /// At least one.
    times: Vec<Duration>,
}

impl Measurement {
    pub(super) fn new(
        driver: &dyn BenchmarkDriver,
        device: Option<DeviceInfo>,
        timing: Timing,
        first: Duration,
        times: Vec<Duration>,
    ) -> Measurement {
        let (name, sizes) = (driver.name().into(), driver.sizes());
        Measurement { name, sizes, device, timing, first, times }
    }

    /// The benchmark's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The benchmark's sizes.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// The name, the iterations and the sizes: `saxpy-131-16777216`.
    pub fn id(&self) -> String {
        let sizes: String = self.sizes.iter().map(|size| format!("-{size}")).collect();
        format!("{}-{}{sizes}", self.name, self.times.len())
    }

    /// The device, unless this is the baseline.
    pub fn device(&self) -> Option<&DeviceInfo> {
        self.device.as_ref()
    }

    /// What the iterations' times include.
    pub fn timing(&self) -> Timing {
        self.timing
    }

    /// The whole of the first run, with compiling. No other figure includes it.
    pub fn first(&self) -> Duration {
        self.first
    }

    /// Each iteration's time, in order.
    pub fn times(&self) -> &[Duration] {
        &self.times
    }

    /// The mean time.
    pub fn average(&self) -> Duration {
        self.times.iter().sum::<Duration>().div_f64(self.times.len() as f64)
    }

    /// The middle time, or the mean of the middle two.
    pub fn median(&self) -> Duration {
        let mut sorted = self.times.clone();
        sorted.sort_unstable();
        (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2
    }

    /// The least time.
    pub fn best(&self) -> Duration {
        self.times.iter().copied().min().unwrap_or_default()
    }

    /// The coefficient of variation: the standard deviation, in per cent of the average.
    pub fn cv(&self) -> f64 {
        let average = self.average().as_secs_f64();
        let squares = self.times.iter().map(|time| (time.as_secs_f64() - average).powi(2));
        let deviation = (squares.sum::<f64>() / self.times.len() as f64).sqrt();
        if average > 0.0 { 100.0 * deviation / average } else { 0.0 }
    }

    /// The time of `baseline` over this one's, by a `figure` such as [`Measurement::median`].
    pub fn speedup(&self, baseline: &Measurement, figure: fn(&Measurement) -> Duration) -> f64 {
        figure(baseline).div_duration_f64(figure(self))
    }

    /// Its result line, in nanoseconds. A device's has speedups if there is a `baseline`.
    pub fn line(&self, baseline: Option<&Measurement>) -> String {
        let figures = format!(
            "average={}, median={}, firstIteration={}, best={}",
            scientific(self.average()),
            scientific(self.median()),
            scientific(self.first),
            scientific(self.best())
        );
        let Some(DeviceInfo { id: device, name, .. }) = &self.device else {
            return format!("bm={}, id=rust-reference, {figures}", self.id());
        };
        let speedups = baseline.map_or(String::new(), |baseline| {
            format!(
                "speedupAvg={:.4}, speedupMedian={:.4}, speedupFirstIteration={:.4}, ",
                self.speedup(baseline, Measurement::average),
                self.speedup(baseline, Measurement::median),
                self.speedup(baseline, Measurement::first)
            )
        });
        let (id, cv) = (self.id(), self.cv());
        format!("bm={id}, device={device}, {figures}, {speedups}CV={cv:.4}%, deviceName={name}")
    }
}

/// Nanoseconds, as C's `%e` prints them. They are whole, so the exponent is never negative.
fn scientific(time: Duration) -> String {
    let text = format!("{:.6e}", time.as_nanos() as f64);
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    format!("{digits}e+{exponent:0>2}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(device: Option<DeviceInfo>, first: u64, times: &[u64]) -> Measurement {
        Measurement {
            name: "sum".into(),
            sizes: vec![8, 4],
            device,
            timing: Timing::Execution,
            first: Duration::from_nanos(first),
            times: times.iter().copied().map(Duration::from_nanos).collect(),
        }
    }

    #[test]
    fn result_lines_have_the_right_statistics() {
        let baseline = of(None, 12_345_678_900, &[3000, 1000, 8000]);
        assert_eq!(
            baseline.line(None),
            "bm=sum-3-8-4, id=rust-reference, average=4.000000e+03, median=3.000000e+03, \
             firstIteration=1.234568e+10, best=1.000000e+03"
        );
        let info = trilby_backends::Device::interpreter().info().clone();
        let device = of(Some(info.clone()), 24_691_357_800, &[90, 20, 40, 40, 40, 50, 50, 70]);
        assert_eq!(
            device.line(Some(&baseline)),
            format!(
                "bm=sum-8-8-4, device=interp, average=5.000000e+01, median=4.500000e+01, \
                 firstIteration=2.469136e+10, best=2.000000e+01, speedupAvg=80.0000, \
                 speedupMedian=66.6667, speedupFirstIteration=0.5000, CV=40.0000%, deviceName={}",
                info.name
            )
        );
    }
}
