//! The largest inputs that the host takes. `docs/limits.md` lists them for users.

#![allow(missing_docs, reason = "each constant's name says what it limits")]

use serde_saphyr::granit_parser::{Event, Parser};
use std::collections::HashMap;
use std::time::Duration;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

pub const PLUGIN_BYTES: usize = 64 * MIB;
pub const COMPILE_TIME: Duration = Duration::from_secs(300);
pub const COMPILE_MEMORY: usize = 4096 * MIB;
/// How long a Go plugin's package variables and `init` functions may take. They run once, as it is built.
pub const START_UP_TIME: Duration = Duration::from_secs(20);

pub const DEFAULT_MEMORY: usize = 64 * MIB;
pub const MAX_MEMORY: usize = 1024 * MIB;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
pub const MAX_TIMEOUT: Duration = Duration::from_secs(60);
/// How long one call may wait for the host, on top of its own running time.
pub const CALL_WAIT: Duration = Duration::from_secs(60);
pub const OUTPUT_BYTES: usize = 32 * MIB;
pub const LOG_LINES: usize = 100;
pub const LOG_LINE_BYTES: usize = 2 * KIB;
pub const READS: usize = 5_000;
pub const RANDOM_BYTES: usize = 64 * KIB;

pub const HTTP_REQUESTS: usize = 64;
pub const HTTP_BODY_BYTES: usize = MIB;
pub const HTTP_TIME: Duration = Duration::from_secs(10);
pub const HTTP_REDIRECTS: usize = 5;

pub const CHILDREN: usize = 5_000;
/// How many of one parent's children are written or read at once.
pub const SIDE_BY_SIDE: usize = 12;
pub const HOLDS: usize = 100;
pub const STEPS: usize = 500;
pub const EVENTS: usize = 10;
/// What one controller may record on one parent within the window. The rest is dropped.
pub const EVENTS_IN_WINDOW: usize = 30;
pub const EVENT_WINDOW: Duration = Duration::from_secs(600);
pub const GAUGES: usize = 20;
pub const GAUGE_LABELS: usize = 4;
/// The longest name of a gauge, and name or value of a label.
pub const GAUGE_WORD_BYTES: usize = 63;
pub const CONDITIONS: usize = 32;
/// The largest object, since the API server takes no larger request.
pub const OBJECT_BYTES: usize = 3 * MIB;
/// How deep an object may nest. serde_json stops at 128, and this leaves room for a Bundle around a manifest and a list
/// around the Bundle.
pub const JSON_DEPTH: usize = 100;
/// The largest admission request. The API server takes 3 MiB of protobuf, which escapes can make six times as long in
/// JSON, and sends the old object too.
pub const REVIEW_BYTES: usize = 32 * MIB;
pub const MEMO_BYTES: usize = KIB;
/// The API server's limit for all the annotations of an object.
pub const ANNOTATION_BYTES: usize = 256 * KIB;
pub const INVENTORY_BYTES: usize = 200 * KIB;
pub const MESSAGE_BYTES: usize = KIB;

pub const MANIFEST_BYTES: usize = 32 * MIB;
/// How many keys and values manifests may have, after aliases are expanded.
pub const MANIFEST_NODES: usize = 1_000_000;
/// The most memory that one key or value takes in a tree.
const NODE_BYTES: usize = 320;

/// What all reconciles together may use for large inputs, beside the one that may overdraw.
pub const RECONCILES_MEMORY: usize = 128 * MIB;
/// What the remembered calls of all parents may take.
pub const REMEMBERED_MEMORY: usize = 64 * MIB;
/// The fewest calls and manifests of a parent that are remembered between its reconciles.
pub const REMEMBERED_FEWEST: usize = 16;
/// What the writes of one round may take. Any more are left to the next.
pub const ROUND_MEMORY: usize = 96 * MIB;

/// The size that a text would have as a tree.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// How deep it nests.
    pub depth: usize,
    /// How many keys and values it has.
    pub nodes: usize,
}

impl Shape {
    /// Returns the most memory that the tree could take.
    pub fn weight(self) -> usize {
        self.nodes * NODE_BYTES
    }

    /// Returns the most memory that the tree could take together with the copies of its text that a call makes.
    pub fn weight_with_text(self, json: &str) -> usize {
        self.weight() + 8 * json.len()
    }

    /// Measures valid JSON without building the tree.
    pub fn of(json: &str) -> Self {
        let (mut shape, mut depth, mut is_in_word) = (Self::default(), 0_usize, false);
        let mut bytes = json.bytes();
        while let Some(byte) = bytes.next() {
            let was_in_word = std::mem::take(&mut is_in_word);
            match byte {
                b'[' | b'{' => {
                    depth += 1;
                    (shape.depth, shape.nodes) = (shape.depth.max(depth), shape.nodes + 1);
                }
                b']' | b'}' => depth = depth.saturating_sub(1),
                b'"' => {
                    shape.nodes += 1;
                    while let Some(byte) = bytes.next().filter(|byte| *byte != b'"') {
                        if byte == b'\\' {
                            bytes.next();
                        }
                    }
                }
                b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => {}
                _ => (is_in_word, shape.nodes) = (true, shape.nodes + usize::from(!was_in_word)),
            }
        }
        shape
    }

    /// Measures YAML without expanding its aliases, until it is past a limit or meets a syntax error.
    pub fn of_yaml(yaml: &str) -> Self {
        let mut whole = Self::default();
        let mut anchors = HashMap::new();
        // Each open list or mapping: its anchor, the count before it, and the depth of its deepest member so far.
        let mut open: Vec<(usize, usize, usize)> = Vec::new();
        for (event, _) in Parser::new_from_str(yaml).map_while(Result::ok) {
            let (anchor, before, shape) = match event {
                Event::Scalar { anchor_id, .. } => (anchor_id, whole.nodes, Self { depth: 0, nodes: 1 }),
                Event::Alias { anchor_id, .. } => {
                    (0, whole.nodes, anchors.get(&anchor_id).copied().unwrap_or_default())
                }
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    open.push((anchor_id, whole.nodes, 0));
                    (0, whole.nodes, Self { depth: 0, nodes: 1 })
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let (anchor, before, deepest) = open.pop().unwrap_or_default();
                    (anchor, before, Self { depth: deepest + 1, nodes: whole.nodes - before })
                }
                _ => continue,
            };
            anchors.insert(anchor, shape);
            open.last_mut().into_iter().for_each(|(_, _, deepest)| *deepest = shape.depth.max(*deepest));
            whole = Self { depth: whole.depth.max(open.len() + shape.depth), nodes: before + shape.nodes };
            if whole.depth > JSON_DEPTH || whole.nodes > MANIFEST_NODES {
                break;
            }
        }
        whole
    }
}

/// Returns how deep a value nests.
pub fn depth(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        serde_json::Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Returns the message for input that is past [`JSON_DEPTH`].
pub fn too_deep() -> String {
    format!("it nests deeper than the limit of {JSON_DEPTH} levels")
}
