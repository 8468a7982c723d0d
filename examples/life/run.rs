//! The command line, and the timed loop.

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Parser;
use trilby::Selector;
use trilby::benchmark::{self, Timing};

use super::board::{Board, Variant};
use super::pattern::Pattern;

/// Runs Conway's life on a board whose border stays dead.
#[derive(Parser)]
pub(crate) struct Options {
    /// The pattern to put in the centre [default: the R-pentomino]
    #[arg(value_name = "PATTERN.rle")]
    pattern: Option<PathBuf>,
    /// The board [default: 544x544, or more for a large pattern]
    #[arg(long, value_name = "WxH", value_parser = size)]
    size: Option<(usize, usize)>,
    #[arg(long, value_name = "N", default_value_t = 1103)]
    generations: u32,
    /// auto, cpu, vulkan, vulkan:N or interp
    #[arg(long, default_value = "auto")]
    device: Selector,
    #[arg(long, value_enum, default_value_t = Variant::Views)]
    kernel: Variant,
    /// Time only the kernel, by the device's clock
    #[arg(long)]
    kernel_time: bool,
}

fn size(text: &str) -> Result<(usize, usize), &'static str> {
    let side = |text: &str| text.parse().ok().filter(|&side| side > 0);
    let sides =
        text.split_once(['x', 'X']).and_then(|(width, height)| side(width).zip(side(height)));
    sides.ok_or("expected a width and a height above 0, such as 544x544")
}

pub(crate) fn run(options: &Options, out: &mut dyn Write) -> Result<(), Box<dyn Error>> {
    let Options { generations, kernel, .. } = *options;
    let pattern = match &options.pattern {
        Some(path) => read(path).map_err(|cause| format!("{}: {cause}", path.display()))?,
        None => Pattern::parse(Pattern::R_PENTOMINO)?,
    };
    let roomy = |side: u64| (side as usize + 512).max(544);
    let (width, height) =
        options.size.unwrap_or((roomy(pattern.size().0), roomy(pattern.size().1)));
    kernel.check_size(width, height)?;
    let mut board = Board::new(kernel, width, height, &pattern.centred(width, height)?)?;
    let accelerator = trilby::Options::default().device(options.device).open()?;
    writeln!(out, "{width}x{height} cells on {accelerator}")?;

    // Without `advance`, a generation is computed and forgotten.
    let timing = if options.kernel_time { Timing::Kernels } else { Timing::Execution };
    benchmark::warm_up(&accelerator, timing, |execution| execution.launch(board.call()))?;
    let time = benchmark::time(&accelerator, timing, |execution| {
        for _ in 0..generations {
            execution.launch(board.call())?;
            board.advance();
        }
        Ok(())
    })?;

    if let Some(each) = time.checked_div(generations) {
        let (milliseconds, rate) =
            (each.as_secs_f64() * 1e3, (width * height) as f64 / each.as_secs_f64());
        let what = if options.kernel_time { " in the kernel" } else { "" };
        writeln!(out, "{milliseconds:.4} ms a generation{what}, {rate:.3e} cells a second")?;
    }
    let population = board.cells()?.iter().filter(|&&cell| cell != 0).count();
    Ok(writeln!(out, "generation {generations}: population {population}")?)
}

fn read(path: &Path) -> Result<Pattern, Box<dyn Error>> {
    Ok(Pattern::parse(&std::fs::read(path)?)?)
}
