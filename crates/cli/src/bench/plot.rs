//! The rates against the order as SVG: a panel for each problem, and a colour for each size.

use super::{BenchReport, Measurement};
use std::collections::BTreeSet;
use std::io::{Result, Write};

/// Okabe and Ito's colours, which people with the common kinds of colour blindness can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
/// The width and height of a panel, and of the axes inside it.
const PANEL: [f64; 2] = [290.0, 250.0];
const AXES: [f64; 2] = [220.0, 170.0];
/// The room for one entry of the legend.
const ENTRY: [f64; 2] = [145.0, 20.0];

/// A kind of curve.
struct Curve {
    name: &'static str,
    dashes: &'static str,
    rate: fn(&Measurement) -> Option<f64>,
}

const APPLICATION: Curve = Curve { name: "application", dashes: "none", rate: |row| Some(row.apply.dofs_per_second) };
const CG: Curve = Curve { name: "CG iteration", dashes: "6 3", rate: |row| Some(row.cg.as_ref()?.dofs_per_second) };
const ROOF: Curve = Curve {
    name: "roofline",
    dashes: "2 3",
    rate: |row| Some(row.apply.dofs_per_second / row.apply.roofline_fraction),
};
const GREY: &str = "#555";

pub fn draw(out: &mut dyn Write, report: &BenchReport) -> Result<()> {
    let panels: Vec<_> = report.rows.chunk_by(|a, b| a.problem == b.problem).collect();
    let sizes: BTreeSet<_> = report.rows.iter().map(|row| row.size).collect();
    let colours: Vec<_> = sizes.into_iter().rev().zip(COLOURS.into_iter().cycle()).collect();
    let mut legend: Vec<_> = colours.iter().map(|&(size, c)| (format!("{size:e} unknowns"), c, "none")).collect();
    legend.extend([APPLICATION, CG, ROOF].map(|curve| (curve.name.to_owned(), GREY, curve.dashes)));

    let columns = panels.len().clamp(2, 4);
    let top = 62.0 + ENTRY[1] * legend.len().div_ceil(2 * columns) as f64;
    let (width, height) = (PANEL[0] * columns as f64 + 20.0, top + PANEL[1] * panels.len().div_ceil(columns) as f64);
    write!(out, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" "#)?;
    writeln!(out, r#"viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">"#)?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    text(out, [20.0, 26.0], r#"font-size="16" font-weight="bold""#, "Million unknowns a second")?;
    text(out, [20.0, 45.0], "", &format!("{}; {}", report.setting(), report.limits()))?;
    let place =
        |number: usize, across: usize, [w, h]: [f64; 2]| [w * (number % across) as f64, h * (number / across) as f64];
    for (number, (name, colour, dashes)) in legend.iter().enumerate() {
        let [x, y] = place(number, 2 * columns, ENTRY);
        stroke(out, &[[x + 20.0, y + 65.0], [x + 44.0, y + 65.0]], colour, dashes)?;
        text(out, [x + 50.0, y + 69.0], "", name)?;
    }
    for (number, rows) in panels.iter().enumerate() {
        let [x, y] = place(number, columns, PANEL);
        writeln!(out, r#"<g transform="translate({} {})">"#, x + 62.0, y + top + 34.0)?;
        panel(out, rows, &colours)?;
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}

/// Draws one problem, with the roofline of its largest size. The rows are sorted by size and then by order.
fn panel(out: &mut dyn Write, rows: &[Measurement], colours: &[(usize, &str)]) -> Result<()> {
    let Measurement { problem, size: largest, .. } = rows[rows.len() - 1];
    let points = |curve: &Curve, size| -> Vec<_> {
        let of_size = rows.iter().filter(|row| row.size == size);
        of_size.filter_map(|row| Some((row.order, (curve.rate)(row)? / 1e6))).collect()
    };
    let mut curves = vec![(points(&ROOF, largest), GREY, ROOF.dashes)];
    for &(size, colour) in colours.iter().rev() {
        curves.extend([CG, APPLICATION].map(|curve| (points(&curve, size), colour, curve.dashes)));
    }

    let highest = curves.iter().flat_map(|curve| &curve.0).fold(1e-6, |highest, point| point.1.max(highest));
    let decade = (highest / 5.0).log10().floor();
    let steps = [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powf(decade));
    let step = steps.into_iter().find(|step| 6.0 * step >= highest).unwrap_or(2.0 * steps[2]);
    let (ticks, orders) = ((highest / step).ceil(), rows.iter().map(|row| row.order).collect::<BTreeSet<_>>());
    let [first, last] = [orders.first(), orders.last()].map(|order| order.map_or(0.0, |&order| order as f64));
    let x = |order: usize| AXES[0] * (order as f64 - first + 0.5) / (last - first + 1.0);
    let y = |rate: f64| AXES[1] * (1.0 - rate / (ticks * step));

    text(out, [0.0, -12.0], r#"font-weight="bold""#, &format!("{problem}: {}", problem.description()))?;
    for rate in (0..=ticks as usize).map(|tick| tick as f64 * step) {
        writeln!(out, r##"<path d="M0 {:.1}h{}" stroke="#ddd"/>"##, y(rate), AXES[0])?;
        text(out, [-6.0, y(rate) + 4.0], r#"text-anchor="end""#, &format!("{rate:.*}", (-decade).max(0.0) as usize))?;
    }
    for &order in orders.iter().step_by(1 + (last - first) as usize / 12) {
        text(out, [x(order), AXES[1] + 16.0], r#"text-anchor="middle""#, &order.to_string())?;
    }
    text(out, [AXES[0] / 2.0, AXES[1] + 33.0], r#"text-anchor="middle""#, "order")?;
    for (points, colour, dashes) in curves {
        let points: Vec<_> = points.into_iter().map(|(order, rate)| [x(order), y(rate)]).collect();
        stroke(out, &points, colour, dashes)?;
        let fill = if dashes == CG.dashes { "white" } else { colour };
        for [x, y] in points {
            writeln!(out, r#"<circle cx="{x:.1}" cy="{y:.1}" r="2.2" fill="{fill}" stroke="{colour}"/>"#)?;
        }
    }
    Ok(())
}

fn stroke(out: &mut dyn Write, points: &[[f64; 2]], colour: &str, dashes: &str) -> Result<()> {
    let points: String = points.iter().map(|[x, y]| format!("{x:.1},{y:.1} ")).collect();
    let style = format!(r#"fill="none" stroke="{colour}" stroke-width="1.6" stroke-dasharray="{dashes}""#);
    writeln!(out, r#"<polyline points="{}" {style}/>"#, points.trim_end())
}

/// Writes `words` so that nothing in them is markup, or a character that XML forbids.
fn text(out: &mut dyn Write, [x, y]: [f64; 2], style: &str, words: &str) -> Result<()> {
    let words = words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let words = words.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}");
    writeln!(out, r#"<text x="{x:.1}" y="{y:.1}" {style}>{words}</text>"#)
}

#[test]
fn a_name_stays_text() -> Result<()> {
    let mut out = Vec::new();
    text(&mut out, [0.0; 2], "", "</text>R&D\0")?;
    assert!(out.ends_with(">&lt;/text&gt;R&amp;D\u{fffd}</text>\n".as_bytes()));
    Ok(())
}
