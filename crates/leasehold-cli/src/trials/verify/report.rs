//! The result of a run as one page, which loads nothing and runs no script.

use super::outcome::Outcome;
use super::timeline::{Mark, Millis, Span};

const STYLE: &str = include_str!("report.css");
/// In the units of the drawing.
const LEFT: f64 = 76.0;
const WIDTH: f64 = 900.0;
const LANE: f64 = 46.0;
const MAX_TICKS: Millis = 12;

const LEGEND: [(Mark, &str); 5] = [
    (Mark::Frozen, "frozen"),
    (Mark::Takeover, "takeover"),
    (Mark::Refused, "write refused"),
    (Mark::Killed, "killed"),
    (Mark::Lost, "update lost"),
];

pub fn page(outcome: &Outcome) -> String {
    let (verdict, class) = (outcome.verdict(), if outcome.passed() { "pass" } else { "fail" });
    let figures = outcome
        .figures()
        .map(|(name, n, meaning)| format!("<li><b>{n}</b> {name}<small>{meaning}</small></li>"))
        .concat();
    let setup = outcome
        .setup()
        .map(|(name, text)| format!("<dt>{name}</dt><dd>{}</dd>", escape(&text)))
        .concat();
    let (chart, legend, note) = (Chart(outcome).draw(), legend(outcome.locks), note(outcome));
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>leasehold verify: {verdict}</title>
<style>{STYLE}</style>
<h1 class="{class}"><small>leasehold verify</small>{verdict}</h1>
<ul class="figures">{figures}</ul>
<figure>{chart}<figcaption><ul class="legend">{legend}</ul>{note}</figcaption></figure>
<dl>{setup}</dl>
</html>
"#
    )
}

fn note(outcome: &Outcome) -> String {
    let holds = match outcome.timeline.slot() {
        1 => "A hold is drawn from its read to its write.".to_owned(),
        slot => format!("Of each worker's holds, the longest in every {slot} ms is drawn."),
    };
    match outcome.timeline.marks_left_out {
        0 => holds,
        count => format!("{holds} {count} later marks are left out."),
    }
}

fn legend(locks: u8) -> String {
    let entry = |shape: String, text: &str| {
        format!(r#"<li><svg viewBox="-8 -17 26 34" aria-hidden="true">{shape}</svg>{text}</li>"#)
    };
    let holds = (0..locks).map(|lock| entry(bar(lock, 0.0, 14.0), &format!("holds lock {lock}")));
    holds.chain(LEGEND.map(|(mark, text)| entry(shape(mark, 14.0), text))).collect()
}

/// A hold, around the middle of its lane.
fn bar(lock: u8, x: f64, width: f64) -> String {
    // Far apart on the colour wheel, and clear of the red of the marks.
    let hue = 40 + (170 + u32::from(lock) * 107) % 280;
    format!(r#"<rect x="{x:.1}" y="-8" width="{width:.1}" height="16" fill="hsl({hue} 55% 62%)"/>"#)
}

/// A mark at the origin.
fn shape(mark: Mark, width: f64) -> String {
    match mark {
        Mark::Frozen => {
            format!(r#"<rect class="frozen" y="-12" width="{width:.1}" height="24" rx="3"/>"#)
        }
        Mark::Lost => r#"<path class="lost" d="M0 -12V12"/>"#.to_owned(),
        Mark::Killed => r#"<path class="killed" d="M0 -9 7 0 0 9 -7 0z"/>"#.to_owned(),
        Mark::Takeover => r#"<path class="takeover" d="M-5 -17H5L0 -8z"/>"#.to_owned(),
        Mark::Refused => {
            r#"<circle class="refused" r="8"/><path class="cross" d="M-3 -3 3 3M3 -3 -3 3"/>"#
                .to_owned()
        }
    }
}

/// A lane per worker, with time from left to right.
struct Chart<'a>(&'a Outcome);

impl Chart<'_> {
    fn draw(&self) -> String {
        let bottom = LANE * f64::from(self.0.workers);
        let lanes: String = (0..self.0.workers).map(|worker| self.lane(worker)).collect();
        let (width, height, axis) = (LEFT + WIDTH + 24.0, bottom + 22.0, self.axis(bottom));
        let label = "Timeline of holders, pauses and refused writes";
        format!(
            r#"<svg viewBox="0 0 {width} {height}" role="img" aria-label="{label}">{axis}{lanes}</svg>"#
        )
    }

    fn axis(&self, bottom: f64) -> String {
        let seconds = self.0.elapsed_ms / 1000;
        let mut steps = [1, 2, 5, 10, 30, 60, 300, 600, 1800, 3600].into_iter();
        let step = steps.find(|step| seconds / step <= MAX_TICKS).unwrap_or(7200);
        let tick = |second: Millis| {
            let (x, y) = (LEFT + self.scale(second * 1000), bottom + 16.0);
            format!(
                r#"<path class="grid" d="M{x:.1} 0V{bottom}"/><text class="tick" x="{x:.1}" y="{y}">{second} s</text>"#
            )
        };
        (0..=seconds / step).map(|index| tick(index * step)).collect()
    }

    fn lane(&self, worker: u8) -> String {
        let timeline = &self.0.timeline;
        let holds = timeline.holds().filter(|span| span.worker == worker).map(|span| {
            let length = (span.to - span.from).max(timeline.slot());
            bar(span.lock, self.scale(span.from), self.scale(length).max(0.5))
        });
        let marks = timeline.marks.iter().flat_map(|(&mark, spans)| {
            spans.iter().filter(|span| span.worker == worker).map(move |span| self.mark(mark, span))
        });
        let (y, content) =
            (LANE * (f64::from(worker) + 0.5), String::from_iter(holds.chain(marks)));
        format!(
            r#"<g transform="translate({LEFT} {y})"><text x="-{LEFT}" y="4">worker {worker}</text>{content}</g>"#
        )
    }

    fn mark(&self, mark: Mark, span: &Span) -> String {
        let name = LEGEND.iter().find(|entry| entry.0 == mark).map_or("", |entry| entry.1);
        let title = format!("{name} at {:.2} s, lock {}", f64::from(span.from) / 1000.0, span.lock);
        let (x, shape) = (self.scale(span.from), shape(mark, self.scale(span.to - span.from)));
        format!(r#"<g transform="translate({x:.1})"><title>{title}</title>{shape}</g>"#)
    }

    fn scale(&self, time: Millis) -> f64 {
        WIDTH * f64::from(time) / f64::from(self.0.elapsed_ms.max(1))
    }
}

/// For text between tags.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
