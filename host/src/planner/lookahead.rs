//! Sends the reads that many children will need side by side. The world remembers the answers, so the stages that follow
//! can take one child at a time without a round trip for each. A read that fails is left for them to report.

use super::{claim, parent::Parent, wanted::Wanted};
use crate::model::{ObjectRef, limits::SIDE_BY_SIDE};
use futures::{StreamExt, stream::FuturesUnordered};

pub async fn wanted(parent: &Parent, wanted: &[Wanted]) {
    side_by_side(parent, wanted, |child| read_wanted(parent, child)).await;
}

async fn read_wanted(parent: &Parent, child: &Wanted) {
    let (world, target) = (parent.world(), &child.target);
    let may_exist = child.adopt || parent.inventory.children.contains_key(target);
    if may_exist
        && child.json.is_ok()
        && parent.may_manage(target).is_ok()
        && matches!(world.child(target).await, Ok(None))
    {
        world.confirm(target, parent.authority.account()).await.ok();
    }
}

/// For children from the inventory.
pub async fn stored(parent: &Parent, targets: &[&ObjectRef]) {
    side_by_side(parent, targets, |target| claim::find_owned(parent, target)).await;
}

async fn side_by_side<'a, T, F: Future>(parent: &Parent, children: &'a [T], read: impl Fn(&'a T) -> F) {
    if parent.world().is_preview() || children.len() < SIDE_BY_SIDE {
        return;
    }
    let mut under_way = FuturesUnordered::new();
    for child in children {
        parent.calls.breathe().await;
        if under_way.len() == SIDE_BY_SIDE {
            under_way.next().await;
        }
        under_way.push(read(child));
    }
    under_way.count().await;
}
