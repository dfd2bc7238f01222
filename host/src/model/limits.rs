//! The largest inputs that the host takes. `docs/limits.md` lists them for users.

use std::time::Duration;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

pub const PLUGIN_BYTES: usize = 64 * MIB;
pub const COMPILE_TIME: Duration = Duration::from_secs(300);
pub const COMPILE_MEMORY: usize = 4096 * MIB;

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
pub const HOLDS: usize = 100;
pub const STEPS: usize = 500;
/// The API server takes no larger request.
pub const OBJECT_BYTES: usize = 3 * MIB;
/// serde_json stops at 128. This leaves room for a Bundle around a manifest and a list around the Bundle.
pub const JSON_DEPTH: usize = 100;
pub const MEMO_BYTES: usize = KIB;
/// An object's annotations may take 256 KiB together.
pub const INVENTORY_BYTES: usize = 200 * KIB;
pub const MESSAGE_BYTES: usize = KIB;

pub const MANIFEST_BYTES: usize = 32 * MIB;
/// After aliases are expanded.
pub const MANIFEST_NODES: usize = 2_000_000;

/// How deep a value nests.
pub fn depth(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        serde_json::Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
