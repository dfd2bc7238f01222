//! When the office is open. Times are in seconds, apart from the host's clock, which is in milliseconds.

use std::time::Duration;
use trimtab_sdk::*;

const DAY: i64 = 24 * 60 * 60;
const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
/// The Unix epoch was on a Thursday.
const EPOCH_WEEKDAY: i64 = 3;

pub struct Schedule {
    opens: i64,
    /// Hours that pass midnight belong to the day on which they start. Equal times mean the whole 24 hours.
    length: i64,
    days: [bool; 7],
    utc_offset: i64,
}

impl Schedule {
    pub fn schema() -> Value {
        let time = json!({"type": "string", "pattern": "^([01][0-9]|2[0-3])(:[0-5][0-9]){1,2}$"});
        let properties = json!({
            "opens": time,
            "closes": time,
            "days": {"type": "array", "items": {"enum": WEEKDAYS}, "default": WEEKDAYS},
            "utcOffset": {"type": "string", "pattern": "^[-+](0[0-9]|1[0-4]):[0-5][0-9]$", "default": "+00:00"},
        });
        json!({"type": "object", "properties": properties, "required": ["opens", "closes"], "additionalProperties": false})
    }

    /// The host has checked the config against the schema.
    pub fn new(config: &Value) -> Self {
        let (opens, closes) = (seconds(config.text("/opens")), seconds(config.text("/closes")));
        Self {
            opens,
            length: if closes > opens { closes - opens } else { closes - opens + DAY },
            days: WEEKDAYS.map(|day| !config.has("/days") || config.items("/days").contains(&day.into())),
            utc_offset: seconds(config.text("/utcOffset")),
        }
    }

    pub fn is_open(&self, now: u64) -> bool {
        let (day, since_opening) = self.last_opening_time(now);
        self.days[(day + EPOCH_WEEKDAY).rem_euclid(7) as usize] && since_opening < self.length
    }

    /// Until the next opening or closing time, on whichever day.
    pub fn until_next_change(&self, now: u64) -> Duration {
        let (_, since_opening) = self.last_opening_time(now);
        let next = if since_opening < self.length { self.length } else { DAY };
        Duration::from_secs((next - since_opening).unsigned_abs())
    }

    /// The local day on which the clock last passed the opening time, and how long ago that was.
    fn last_opening_time(&self, now: u64) -> (i64, i64) {
        let shifted = (now / 1000) as i64 + self.utc_offset - self.opens;
        (shifted.div_euclid(DAY), shifted.rem_euclid(DAY))
    }
}

/// Reads `08:00`, `08:00:30` or `-03:30`.
fn seconds(time: &str) -> i64 {
    let parts = time.trim_start_matches(['+', '-']).split(':').flat_map(str::parse::<i64>);
    let total: i64 = parts.zip([3600, 60, 1]).map(|(count, unit)| count * unit).sum();
    if time.starts_with('-') { -total } else { total }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A time in UTC, in the week that starts on Monday, 5 January 1970.
    fn at(day: &str, time: &str) -> u64 {
        let day = 4 + WEEKDAYS.iter().position(|known| *known == day).unwrap() as i64;
        (day * DAY + seconds(time)) as u64 * 1000
    }

    #[test]
    fn the_offset_moves_both_the_hours_and_the_day() {
        let config = json!({"opens": "08:00", "closes": "18:00", "days": ["Mon"], "utcOffset": "+09:30"});
        let east = Schedule::new(&config);
        assert!(!east.is_open(at("Sun", "22:29")) && east.is_open(at("Sun", "22:30")));
        assert!(east.is_open(at("Mon", "08:29")) && !east.is_open(at("Mon", "08:30")));
        assert!(!east.is_open(at("Mon", "22:30")));

        let west = Schedule::new(&json!({"opens": "08:00", "closes": "18:00", "utcOffset": "-03:30"}));
        assert!(!west.is_open(at("Sat", "11:29")) && west.is_open(at("Sat", "11:30")));
    }

    #[test]
    fn hours_past_midnight_belong_to_the_day_on_which_they_start() {
        let night = Schedule::new(&json!({"opens": "22:00", "closes": "06:00", "days": ["Fri"]}));
        assert!(night.is_open(at("Sat", "05:00")) && !night.is_open(at("Fri", "05:00")));

        let whole = Schedule::new(&json!({"opens": "00:00", "closes": "00:00", "days": ["Fri"]}));
        assert!(whole.is_open(at("Fri", "23:59:59")) && !whole.is_open(at("Sat", "00:00")));
    }

    #[test]
    fn the_next_change_is_the_nearer_of_closing_and_opening() {
        let schedule = Schedule::new(&json!({"opens": "08:00", "closes": "18:00"}));
        let hours = |time| schedule.until_next_change(at("Tue", time)).as_secs() / 3600;
        assert_eq!(["07:00", "08:00", "18:00"].map(hours), [1, 10, 14]);
    }
}
