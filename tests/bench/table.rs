//! The figures, and whether each reaches its target.

use std::fmt;

#[derive(Default)]
pub struct Table {
    rows: Vec<([String; 4], bool)>,
    /// Trimtab's CPU seconds for 1,000 parents, once they are measured.
    pub cpu_at_1000: Option<f64>,
}

impl Table {
    /// Trimtab may take at most `factor` times what `other` does.
    pub fn relative(&mut self, figure: &str, other: f64, trimtab: f64, factor: f64) {
        let ours = format!("{} ({:.2}×)", number(trimtab), trimtab / other);
        self.rows.push(([figure.into(), number(other), ours, format!("{factor}×")], trimtab <= factor * other));
    }

    /// A ratio with no target.
    pub fn reported(&mut self, figure: &str, other: f64, trimtab: f64) {
        self.relative(figure, other, trimtab, f64::INFINITY);
        self.rows.last_mut().into_iter().for_each(|(cells, _)| cells[3].clear());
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
