//! Fields that other programs write.

use crate::{Change, Context, Json, Value};

impl Change {
    /// Lets the desired value at this path count only at creation. From then on the live one stays, or its absence.
    /// A `*` stands for each element of a list, which is matched by its `name`, or else by its place.
    pub fn leaving(mut self, path: &str) -> Self {
        if let Some(live) = &self.live {
            follow(&mut self.desired, live, path);
        }
        self
    }
}

/// Leaves the paths of [`Choice::LeaveToOthers`](super::Choice::LeaveToOthers) as [`Change::leaving`] does.
pub fn leave_to_others(change: Change, cx: &Context) -> Change {
    cx.config().items("/leaveToOthers").iter().filter_map(Value::as_str).fold(change, Change::leaving)
}

/// The element of a live list that a desired one stands for: the one with its `name`, or else the one in its place.
pub fn twin<'a>(item: &Value, place: usize, live: &'a [Value]) -> Option<&'a Value> {
    item.get("name").map_or(live.get(place), |name| live.iter().find(|other| other["name"] == *name))
}

fn follow(desired: &mut Value, live: &Value, path: &str) {
    if let Some((list, rest)) = path.split_once("/*") {
        let (items, present) = (desired.pointer_mut(list).and_then(Value::as_array_mut), live.items(list));
        for (index, item) in items.into_iter().flatten().enumerate() {
            twin(item, index, present).inspect(|twin| follow(item, twin, rest));
        }
    } else if !live.has(path) {
        desired.unset(path);
    } else if desired.has(path) {
        // Leaving it out of the apply would remove it, as long as nobody else has written it.
        desired.set(path, live.at(path).clone());
    }
}

#[cfg(test)]
mod tests {
    use crate::{Change, json};

    #[test]
    fn a_star_matches_elements_by_name_and_a_new_element_keeps_its_value() {
        let desired = json!({"all": [{"name": "new", "x": 1}, {"name": "a", "x": 1}, {"name": "b", "x": 1}]});
        let live = json!({"all": [{"name": "b"}, {"name": "a", "x": 2}]});
        let left = Change::new(desired, Some(live)).leaving("/all/*/x").desired;
        assert_eq!(left, json!({"all": [{"name": "new", "x": 1}, {"name": "a", "x": 2}, {"name": "b"}]}));
    }
}
