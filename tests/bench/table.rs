//! The figures, and whether each reaches its target.

use std::fmt;

/// How often a comparison is repeated.
pub const ROUNDS: usize = 5;

#[derive(Default)]
pub struct Table {
    rows: Vec<([String; 4], bool)>,
    /// Trimtab's CPU seconds and megabytes for 1,000 parents, once they are measured.
    pub at_1000: Option<[f64; 2]>,
}

impl Table {
    /// Trimtab may take at most `factor` times what `other` does.
    pub fn relative(&mut self, figure: &str, other: f64, trimtab: f64, factor: f64) {
        let ours = format!("{} ({:.2}×)", number(trimtab), trimtab / other);
        self.rows.push(([figure.into(), number(other), ours, format!("{factor}×")], trimtab <= factor * other));
    }

    /// As [`Self::relative`], by the median of several rounds' ratios. Each round has the other's figure, then Trimtab's.
    pub fn by_rounds(&mut self, figure: &str, rounds: impl IntoIterator<Item = [f64; 2]>, factor: f64) {
        let rounds = Vec::from_iter(rounds);
        let [other, trimtab] = [0, 1].map(|side| number(median(rounds.iter().map(|round| round[side]))));
        let ratios = || rounds.iter().map(|[other, trimtab]| trimtab / other);
        let (ratio, least, most) = (median(ratios()), ratios().fold(f64::MAX, f64::min), ratios().fold(0.0, f64::max));
        let ours = format!("{trimtab} ({ratio:.2}×; {least:.2} to {most:.2})");
        self.rows.push(([figure.into(), other, ours, format!("{factor}×")], ratio <= factor));
    }

    /// A ratio with no target.
    pub fn reported(&mut self, figure: &str, other: f64, trimtab: f64) {
        self.relative(figure, other, trimtab, f64::INFINITY);
        self.rows.last_mut().into_iter().for_each(|(cells, _)| cells[3].clear());
    }

    /// A figure with no target.
    pub fn unrated(&mut self, figure: &str, trimtab: f64) {
        self.rows.push(([figure.into(), String::new(), number(trimtab), String::new()], true));
    }

    pub fn absolute(&mut self, figure: &str, other: Option<f64>, trimtab: f64, most: f64) {
        self.rows.push((
            [figure.into(), other.map(number).unwrap_or_default(), number(trimtab), number(most)],
            trimtab <= most,
        ));
    }

    pub fn is_met(&self) -> bool {
        self.rows.iter().all(|(_, is_met)| *is_met)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Figure | Compared with | Trimtab | At most | Met |\n|---|---|---|---|---|")?;
        self.rows.iter().try_for_each(|(cells, is_met)| {
            writeln!(
                f,
                "| {} | {} |",
                cells.join(" | "),
                if cells[3].is_empty() {
                    ""
                } else if *is_met {
                    "yes"
                } else {
                    "NO"
                }
            )
        })
    }
}

fn number(value: f64) -> String {
    let decimals = if value.abs() < 10.0 { 2 } else { 1 };
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
