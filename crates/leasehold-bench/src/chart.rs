//! Bar charts for the docs.

use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Result;
use crate::figures::{Figure, rounded};

const BAR: RGBColor = RGBColor(0x3b, 0x74, 0xb8);
const ROW_HEIGHT: u32 = 30;

/// Draws the figures whose measure starts with `measure`: a bar for the median, a line for the spread.
pub fn draw(file: &Path, title: &str, measure: &str, figures: &[Figure]) -> Result<()> {
    let rows: Vec<&Figure> =
        figures.iter().rev().filter(|figure| figure.measure.starts_with(measure)).collect();
    let Some(longest) = rows.iter().map(|row| row.value.max).reduce(f64::max) else {
        return Ok(());
    };
    let area =
        SVGBackend::new(file, (820, 90 + ROW_HEIGHT * rows.len() as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 20))
        .margin(10)
        .margin_left(330)
        .x_label_area_size(30)
        .build_cartesian_2d(0.0..longest * 1.15, 0.0..rows.len() as f64)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .light_line_style(WHITE)
        .x_label_formatter(&|x| rounded(*x))
        .label_style(("sans-serif", 15))
        .draw()?;
    let text = |side| TextStyle::from(("sans-serif", 16)).pos(Pos::new(side, VPos::Center));
    for (at, row) in rows.iter().enumerate() {
        let (middle, value) = (at as f64 + 0.5, row.value);
        let plot = chart.plotting_area();
        plot.draw(&Rectangle::new(
            [(0.0, middle - 0.35), (value.median, middle + 0.35)],
            BAR.filled(),
        ))?;
        plot.draw(&PathElement::new([(value.min, middle), (value.max, middle)], BLACK))?;
        let (left, y) = chart.backend_coord(&(0.0, middle));
        let label =
            format!("{}{}", row.workload, row.measure[measure.len()..].replacen(" /", ", over", 1));
        area.draw_text(&label, &text(HPos::Right), (left - 8, y))?;
        area.draw_text(
            &rounded(value.median),
            &text(HPos::Left),
            (chart.backend_coord(&(value.max, middle)).0 + 6, y),
        )?;
    }
    Ok(area.present()?)
}
