//! The page's SVG charts. The style sheet finds their parts by these colours, to give each a dark twin.

use plotters::{
    coord::types::RangedCoordf64,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::{
    Error,
    model::{Interval, Report, TrendPoint},
};

const INK: RGBColor = RGBColor(0x1c, 0x21, 0x28);
const MUTED: RGBColor = RGBColor(0x59, 0x63, 0x6e);
const RULE: RGBColor = RGBColor(0xdd, 0xe2, 0xe7);
const ACCENT: RGBColor = RGBColor(0x1f, 0x63, 0xc6);

/// Narrow enough that the text stays legible on a phone.
const SIZE: (u32, u32) = (440, 270);

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// `None` unless some run has both a pass rate and a cost above zero.
pub fn cost(report: &Report) -> Result<Option<String>, Error> {
    let points: Vec<(&str, f64, Interval)> = (report.runs.iter())
        .filter_map(|run| {
            Some((&*run.label, run.effort.cost_per_trial_usd?.into(), run.pass_rate?))
        })
        .collect();
    let dearest = points.iter().map(|point| point.1).fold(0.0, f64::max);
    if dearest == 0.0 {
        return Ok(None);
    }
    let most = dearest * 1.12;
    let decimals = (1.0 - most.log10().floor()).max(2.0) as usize;
    let dollars = |cost: &f64| format!("${cost:.decimals$}");
    let svg = draw(0.0..most, "Cost per trial", 5, &dollars, |chart| {
        marks(chart, points.iter().map(|&(_, cost, rate)| (cost, rate)))?;
        let at = |cost, rate: Interval| chart.backend_coord(&(cost, rate.value));
        let dots: Vec<_> = points.iter().map(|&(_, cost, rate)| at(cost, rate)).collect();
        for (&(label, cost, rate), offset) in points.iter().zip(label_offsets(&dots)) {
            let label = Text::new(label.to_owned(), offset, lettering(&INK, VPos::Center));
            chart.plotting_area().draw(&(EmptyElement::at((cost, rate.value)) + label))?;
        }
        Ok(())
    });
    svg.map(Some)
}

pub fn trend(points: &[TrendPoint]) -> Result<String, Error> {
    let placed = || points.iter().enumerate().map(|(at, point)| (at as f64, point));
    let letters = 52 / points.len();
    draw(-0.5..points.len() as f64 - 0.5, "Harness version", 0, &|_| String::new(), |chart| {
        let line = placed().map(|(at, point)| (at, point.pass_rate.value));
        chart.draw_series(LineSeries::new(line, ACCENT.stroke_width(2)))?;
        marks(chart, placed().map(|(at, point)| (at, point.pass_rate)))?;
        for (at, point) in placed() {
            let version = point.harness_version.line(letters);
            let label = Text::new(version, (0, 9), lettering(&MUTED, VPos::Top));
            chart.plotting_area().draw(&(EmptyElement::at((at, 0.0)) + label))?;
        }
        Ok(())
    })
}

/// A chart of pass rates against `x`.
fn draw(
    x: std::ops::Range<f64>,
    x_name: &str,
    x_ticks: usize,
    x_label: &dyn Fn(&f64) -> String,
    content: impl FnOnce(&mut Chart) -> Drawn,
) -> Result<String, Error> {
    let mut svg = String::new();
    let drawn = (|| {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin_top(14)
            .margin_right(18)
            .x_label_area_size(46)
            .y_label_area_size(52)
            .build_cartesian_2d(x, 0.0..1.0)?;
        (chart.configure_mesh().disable_x_mesh().max_light_lines(0))
            .bold_line_style(RULE)
            .axis_style(RULE)
            .label_style(font().color(&MUTED))
            .x_desc(x_name)
            .x_labels(x_ticks)
            .x_label_formatter(x_label)
            .y_labels(6)
            .y_label_formatter(&|rate| format!("{:.0}%", rate * 100.0))
            .draw()?;
        content(&mut chart)?;
        area.present()
    })();
    drawn.map_err(Error::render)?;
    Ok(svg)
}

/// A dot on a line that spans its interval.
fn marks(chart: &mut Chart, rates: impl Iterator<Item = (f64, Interval)> + Clone) -> Drawn {
    let faint = ACCENT.mix(0.35).stroke_width(3);
    let span =
        |(x, rate): (f64, Interval)| PathElement::new([(x, rate.low), (x, rate.high)], faint);
    chart.draw_series(rates.clone().map(span))?;
    chart.draw_series(rates.map(|(x, rate)| Circle::new((x, rate.value), 4, ACCENT.filled())))?;
    Ok(())
}

/// For each dot, the place beside it that is farthest from the other dots and labels.
fn label_offsets(dots: &[(i32, i32)]) -> Vec<(i32, i32)> {
    const PLACES: [(i32, i32); 6] = [(13, 0), (-13, 0), (10, -11), (-10, -11), (10, 11), (-10, 11)];
    const CLEAR: i32 = 13 * 13;
    let mut taken = dots.to_vec();
    let mut place = |&(x, y): &(i32, i32)| {
        let crowding = |&(dx, dy): &(i32, i32)| {
            let distances = taken.iter().map(|at| (x + dx - at.0).pow(2) + (y + dy - at.1).pow(2));
            distances.map(|distance| (CLEAR - distance).max(0)).sum::<i32>()
        };
        let (dx, dy) = PLACES.into_iter().min_by_key(crowding).unwrap_or_default();
        taken.push((x + dx, y + dy));
        (dx, dy)
    };
    dots.iter().map(&mut place).collect()
}

fn font() -> FontDesc<'static> {
    ("sans-serif", 15.5).into_font()
}

fn lettering(colour: &'static RGBColor, vertical: VPos) -> TextStyle<'static> {
    font().color(colour).pos(Pos::new(HPos::Center, vertical))
}
