//! Pictures and films for the examples. A file is checked when it is named, and replaced whole.

#![allow(dead_code, reason = "each example uses a part")]

use std::error::Error;
use std::path::Path;

use trilby::Array3;
use trilby::npy::Destination;

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Pixels, row by row, each the position of its colour in a palette.
pub(crate) struct Picture {
    pub(crate) width: u16,
    pub(crate) height: u16,
    pub(crate) pixels: Vec<u8>,
    pub(crate) palette: Vec<[u8; 3]>,
}

impl Picture {
    pub(crate) fn save_png(&self, file: &Destination) -> Outcome {
        let staged = file.stage(|file| {
            let mut encoder = png::Encoder::new(file, self.width.into(), self.height.into());
            encoder.set_color(png::ColorType::Indexed);
            encoder.set_palette(self.palette.as_flattened());
            let mut writer = encoder.write_header()?;
            writer.write_image_data(&self.pixels)?;
            Ok(writer.finish()?)
        });
        Ok(staged?.commit()?)
    }
}

/// Saves rows of pixels, each of them a red, a green and a blue byte.
pub(crate) fn save_rgb_png(image: &Array3<u8>, file: &Destination) -> Outcome {
    let (height, width, bytes) = (image.shape()[0], image.shape()[1], image.read()?);
    let staged = file.stage(|file| {
        let mut encoder = png::Encoder::new(file, width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&bytes)?;
        Ok(writer.finish()?)
    });
    Ok(staged?.commit()?)
}

/// A GIF that loops, at 20 frames a second. Its first frame gives the size and the palette.
pub(crate) struct Film {
    file: Destination,
    encoder: Option<gif::Encoder<Vec<u8>>>,
}

impl Film {
    /// The steps between frames that make a film of about ten seconds.
    pub(crate) fn steps_a_frame(steps: u32) -> u32 {
        steps.div_ceil(200).max(1)
    }

    pub(crate) fn new(path: &Path) -> Outcome<Film> {
        Ok(Film { file: Destination::new(path)?, encoder: None })
    }

    pub(crate) fn file(&self) -> &Destination {
        &self.file
    }

    pub(crate) fn push(&mut self, picture: Picture) -> Outcome {
        let Picture { width, height, pixels, palette } = picture;
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            slot => {
                let mut encoder =
                    gif::Encoder::new(Vec::new(), width, height, palette.as_flattened())?;
                encoder.set_repeat(gif::Repeat::Infinite)?;
                slot.insert(encoder)
            }
        };
        let frame = gif::Frame::from_indexed_pixels(width, height, pixels, None);
        Ok(encoder.write_frame(&gif::Frame { delay: 5, ..frame })?)
    }

    pub(crate) fn save(self) -> Outcome {
        let bytes = self.encoder.ok_or("the film has no frames")?.into_inner()?;
        Ok(self.file.stage(|file| file.write_all(&bytes))?.commit()?)
    }
}
