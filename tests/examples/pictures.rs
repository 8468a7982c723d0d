//! Reads back what the examples draw: positions in a palette, or red, green and blue bytes.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use crate::support::Failed;

pub(crate) fn gif_frames(path: &Path) -> Result<Vec<Vec<u8>>, Failed> {
    let frames = gif::Decoder::new(File::open(path)?)?.into_iter();
    frames.map(|frame| Ok(frame?.buffer.into_owned())).collect()
}

pub(crate) fn png_pixels(path: &Path) -> Result<Vec<u8>, Failed> {
    let mut reader = png::Decoder::new(BufReader::new(File::open(path)?)).read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
    reader.next_frame(&mut pixels)?;
    Ok(pixels)
}
