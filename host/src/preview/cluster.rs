//! A live cluster that is only read.

use crate::cluster::Api;
use crate::model::{Found, Kind, KindInfo, Object, ObjectRef, Query, ReadError};
use crate::planner::World;
use async_trait::async_trait;
use serde_json::Value;
use std::sync::Arc;

pub struct ClusterWorld(pub Arc<Api>);

#[async_trait]
impl World for ClusterWorld {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError> {
        Ok(self.0.resource(kind).await?.info)
    }

    async fn is_built_in(&self, kind: &Kind) -> Result<bool, ReadError> {
        self.0.is_built_in(kind).await
    }

    async fn schema(&self, kind: &Kind) -> Result<Option<Arc<Value>>, ReadError> {
        self.0.schema(kind).await
    }

    async fn get(&self, target: &ObjectRef) -> Found {
        self.0.get(target, None).await
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError> {
        self.0.list(query).await
    }
}
