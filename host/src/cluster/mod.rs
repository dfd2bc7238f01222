//! Everything that talks to the API server. `cache` owns the watches, and `writer` owns every write.

mod api;
mod cache;
mod catalogue;
mod discovery;
mod login;
mod near_miss;
mod openapi;
mod quota;
mod reader;
mod requests;
mod scan;
mod store;
mod throttle;
mod update;
mod watch;
mod writer;

pub use api::{Api, ApiError};
pub use cache::Cache;
pub use reader::Reader;
pub use store::{Change, Subscription, Wake};
pub use throttle::Lane;
pub use watch::Watch;
pub use writer::{Event, Writer};
