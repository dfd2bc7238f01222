//! A live cluster that is only read.

use crate::cluster::Api;
use crate::model::{Found, Kind, KindInfo, Object, ObjectRef, Query, ReadError};
use crate::planner::World;
use async_trait::async_trait;
use std::sync::Arc;

pub struct ClusterWorld(pub Arc<Api>);

#[async_trait]
impl World for ClusterWorld {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError> {
        Ok(self.0.resource(kind).await?.info)
    }

    async fn get(&self, target: &ObjectRef) -> Found {
        self.0.get(target, None).await
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError> {
        self.0.list(query).await
    }
}
