//! Rules that several policies share.

mod duration;
mod replicas;
mod rollout;

pub use duration::parse_duration;
pub use replicas::keep_scaled_replicas;
pub use rollout::deployment_health;
