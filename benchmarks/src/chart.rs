//! Results as a bar chart.

use std::error::Error;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Row;

/// Pixels for each bar, and for each gap between benchmarks.
const PITCH: usize = 16;

/// Colours that people with the common kinds of colour blindness tell apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];

struct Bar<'a> {
    benchmark: String,
    runner: &'a str,
    value: f64,
    /// Its distance from the top, in bars.
    line: usize,
}

/// An SVG picture of the speedups; or of the times, if no row has a baseline to compare with.
pub fn chart(rows: &[Row]) -> Result<String, String> {
    let has_speedups = rows.iter().any(|row| row.baseline.is_some());
    let mut bars: Vec<Bar> = Vec::new();
    for row in rows {
        let microseconds = row.measurement.median().as_secs_f64() * 1e6;
        let value = if has_speedups { row.speedup() } else { Some(microseconds) };
        let Some(value) = value.filter(|value| value.is_normal()) else { continue };
        let benchmark = format!("{} {}", row.measurement.name(), row.measurement.sizes()[0]);
        let step = |last: &Bar| last.line + if last.benchmark == benchmark { 1 } else { 2 };
        let line = bars.last().map_or(1, step);
        bars.push(Bar { benchmark, runner: row.runner(), value, line });
    }
    let mut svg = String::new();
    draw(&bars, has_speedups, &mut svg)
        .map_err(|error| format!("cannot draw the chart: {error}"))?;
    Ok(svg)
}

fn draw(bars: &[Bar], has_speedups: bool, svg: &mut String) -> Result<(), Box<dyn Error>> {
    let lines = bars.last().map_or(1, |bar| bar.line + 1);
    let page = SVGBackend::with_string(svg, (900, (lines * PITCH + 90) as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    // Speedups grow from 1, so that a loss points the other way.
    let values = || bars.iter().map(|bar| bar.value);
    let least = values().fold(1.0, f64::min);
    let origin = if has_speedups { 1.0 } else { least };
    let scale = (least / 1.5..values().fold(1.0, f64::max) * 3.0).log_scale();
    let mut plot = ChartBuilder::on(&page)
        .margin_top(40)
        .margin_left(190)
        .margin_right(20)
        .x_label_area_size(50)
        .build_cartesian_2d(scale, lines as f64..0.0)?;
    let title = if has_speedups { "speedup over sequential Rust" } else { "microseconds" };
    plot.configure_mesh()
        .disable_y_mesh()
        .max_light_lines(0)
        .x_label_formatter(&|value| value.to_string())
        .x_desc(format!("{title} (median)"))
        .label_style(("sans-serif", 15))
        .draw()?;

    let text = |side| TextStyle::from(("sans-serif", 15)).pos(Pos::new(side, VPos::Center));
    let mut runners = Vec::new();
    for (index, bar) in bars.iter().enumerate() {
        let known = runners.iter().position(|&runner| runner == bar.runner);
        let series = known.unwrap_or(runners.len());
        let colour = COLOURS[series % COLOURS.len()].filled();
        if known.is_none() {
            runners.push(bar.runner);
            let x = 190 + 150 * series as i32;
            page.draw(&Rectangle::new([(x, 14), (x + 12, 26)], colour))?;
            page.draw_text(bar.runner, &text(HPos::Left), (x + 18, 20))?;
        }
        let y = bar.line as f64;
        plot.plotting_area()
            .draw(&Rectangle::new([(origin, y - 0.4), (bar.value, y + 0.4)], colour))?;
        let (end, middle) = plot.backend_coord(&(bar.value.max(origin), y));
        let figure = format!("{:.*}", if bar.value < 1.0 { 2 } else { 1 }, bar.value);
        page.draw_text(&figure, &text(HPos::Left), (end + 5, middle))?;
        if index == 0 || bars[index - 1].benchmark != bar.benchmark {
            page.draw_text(&bar.benchmark, &text(HPos::Right), (180, middle))?;
        }
    }
    Ok(page.present()?)
}
