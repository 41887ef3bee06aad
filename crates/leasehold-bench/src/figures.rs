//! What a benchmark reports.

use std::fmt;

use serde::Serialize;

/// The median of the rounds, with the lowest and the highest.
#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    pub fn of(rounds: impl IntoIterator<Item = f64>) -> Self {
        let mut rounds: Vec<f64> = rounds.into_iter().collect();
        rounds.sort_by(f64::total_cmp);
        let middle = (rounds[(rounds.len() - 1) / 2] + rounds[rounds.len() / 2]) / 2.0;
        Self { median: middle, min: rounds[0], max: rounds[rounds.len() - 1] }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Serialize)]
pub struct Figure {
    pub workload: String,
    pub measure: String,
    #[serde(flatten)]
    pub value: Spread,
    pub target: Option<Goal>,
}

impl Figure {
    pub fn misses_target(&self) -> bool {
        match self.target {
            Some(Goal::AtLeast(bound)) => self.value.median < bound,
            Some(Goal::AtMost(bound)) => self.value.median > bound,
            None => false,
        }
    }
}

pub fn rounded(number: f64) -> String {
    format!("{number:.*}", if number.abs() >= 100.0 || number.fract() == 0.0 { 0 } else { 2 })
}

impl fmt::Display for Figure {
    /// A row of a Markdown table.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spread { median, min, max } = self.value;
        let spread =
            if min < max { format!("{} to {}", rounded(min), rounded(max)) } else { String::new() };
        let target = match self.target {
            Some(Goal::AtLeast(bound)) => format!("≥ {}", rounded(bound)),
            Some(Goal::AtMost(bound)) => format!("≤ {}", rounded(bound)),
            None => String::new(),
        };
        let missed = if self.misses_target() { " **missed**" } else { "" };
        write!(
            f,
            "| {} | {} | {} | {spread} | {target}{missed} |",
            self.workload,
            self.measure,
            rounded(median)
        )
    }
}

/// Collects figures, and shows each as it comes.
pub struct Report {
    pub figures: Vec<Figure>,
    json: bool,
}

impl Report {
    pub fn new(json: bool) -> Self {
        let report = Self { figures: Vec::new(), json };
        report.show("| workload | measure | median | spread | target |\n|---|---|--:|---|---|");
        report
    }

    fn show(&self, line: impl fmt::Display) {
        if self.json { eprintln!("{line}") } else { println!("{line}") }
    }

    pub fn add(
        &mut self,
        workload: &str,
        measure: &str,
        rounds: impl IntoIterator<Item = f64>,
        target: Option<Goal>,
    ) {
        let figure = Figure {
            workload: workload.into(),
            measure: measure.into(),
            value: Spread::of(rounds),
            target,
        };
        self.show(&figure);
        self.figures.push(figure);
    }
}

/// Divides round by round, so that a slow moment of the machine touches both sides.
pub fn ratios(ours: &[f64], theirs: &[f64]) -> Vec<f64> {
    ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_judged_by_the_median_of_the_ratios() {
        let value = Spread::of(ratios(&[9.0, 2.0, 6.0], &[1.0, 2.0, 3.0]));
        let figure = |target| Figure {
            workload: "w".into(),
            measure: "m".into(),
            value,
            target: Some(target),
        };
        assert_eq!(figure(Goal::AtLeast(2.0)).to_string(), "| w | m | 2 | 1 to 9 | ≥ 2 |");
        assert_eq!(
            figure(Goal::AtMost(1.5)).to_string(),
            "| w | m | 2 | 1 to 9 | ≤ 1.50 **missed** |"
        );
    }
}
