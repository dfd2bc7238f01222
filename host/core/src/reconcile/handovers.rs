//! Where parents post their requests and offers for each other's children. [`crate::handover`] has the protocol.

use super::queue::{Priority, Queue};
use crate::apply::Owner;
use crate::handover::{Handover, Notice};
use crate::model::{Kind, ObjectRef};
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

#[derive(Default)]
pub struct Board {
    /// By child.
    notices: Mutex<HashMap<ObjectRef, Vec<Notice>>>,
    /// By child, the owners that were told of an open request, and must hear when it comes down.
    told: Mutex<HashMap<ObjectRef, BTreeSet<Owner>>>,
    /// Each controller's name, kind and queue.
    queues: Mutex<Vec<(String, Kind, Weak<Queue>)>>,
}

/// One parent's notices. They are taken down when it is dropped.
pub struct Posted {
    board: Arc<Board>,
    notices: BTreeSet<Notice>,
}

impl Board {
    pub fn register(&self, controller: &str, kind: &Kind, queue: &Arc<Queue>) {
        let mut queues = self.queues.lock();
        queues.retain(|(.., queue)| queue.strong_count() > 0);
        queues.push((controller.into(), kind.clone(), Arc::downgrade(queue)));
    }

    /// The first to have asked. A request names the mark that it saw, which a restored owner has not replaced yet.
    pub fn adopter(&self, child: &ObjectRef, owner: &Owner) -> Option<Owner> {
        self.notices.lock().get(child)?.iter().find_map(|notice| match notice {
            Notice::Request(request) if request.to.is_namesake(owner) => None,
            Notice::Request(request) if request.is_open() => {
                self.told.lock().entry(child.clone()).or_default().insert(owner.clone());
                Some(request.to.clone())
            }
            Notice::Request(request) if request.from.is_namesake(owner) => Some(request.to.clone()),
            Notice::Request(_) | Notice::Offer(_) => None,
        })
    }

    pub fn is_offered(&self, Handover { child, from, to }: &Handover) -> bool {
        let is_it = |it: &Notice| matches!(it, Notice::Offer(offer) if offer.to == *to && offer.from.is_namesake(from));
        self.notices.lock().get(child).is_some_and(|notices| notices.iter().any(is_it))
    }

    /// Puts a notice up or takes it down, and queues the parent that it is for.
    fn change(&self, notice: &Notice, is_up: bool) {
        let (Notice::Request(Handover { child, from: reader, .. }) | Notice::Offer(Handover { child, to: reader, .. })) =
            notice;
        {
            let mut all = self.notices.lock();
            let notices = all.entry(child.clone()).or_default();
            if is_up {
                notices.push(notice.clone());
            } else if let Some(place) = notices.iter().position(|other| other == notice) {
                notices.remove(place);
            }
            if notices.is_empty() {
                all.remove(child);
            }
        }
        if matches!(notice, Notice::Request(request) if request.is_open()) {
            let told = self.told.lock().remove(child);
            told.iter().flatten().for_each(|owner| self.queue(owner));
        } else {
            self.queue(reader);
        }
    }

    fn queue(&self, reader: &Owner) {
        for (controller, kind, queue) in &*self.queues.lock() {
            if *controller == reader.controller
                && kind.is(reader.parent.kind.group(), &reader.parent.kind.name)
                && let Some(queue) = queue.upgrade()
            {
                queue.add(Arc::new(ObjectRef { kind: kind.clone(), ..reader.parent.clone() }), Priority::Live, 0);
            }
        }
    }
}

impl Posted {
    pub fn new(board: &Arc<Board>) -> Self {
        Self { board: board.clone(), notices: BTreeSet::new() }
    }

    pub fn notices(&self) -> impl Iterator<Item = &Notice> {
        self.notices.iter()
    }

    pub fn replace(&mut self, notices: BTreeSet<Notice>) {
        notices.difference(&self.notices).for_each(|new| self.board.change(new, true));
        self.notices.difference(&notices).for_each(|old| self.board.change(old, false));
        self.notices = notices;
    }
}

impl Drop for Posted {
    fn drop(&mut self) {
        self.replace(BTreeSet::new());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tasks::Shares;
    use futures::FutureExt;

    #[tokio::test]
    async fn a_request_queues_the_owner_when_it_goes_up_and_when_its_parent_goes() {
        let (board, queue, kind) = (Arc::new(Board::default()), Arc::new(Queue::default()), Kind::new("a.dev/v1", "P"));
        board.register("c", &kind, &queue);
        let [from, to] =
            ["a", "b"].map(|it| Owner { controller: "c".into(), uid: it.into(), parent: kind.named(None, it) });
        let handover = Handover { child: kind.named(None, "x"), from: from.clone(), to: to.clone() };
        let take = || {
            queue
                .next(&Shares::new(1))
                .now_or_never()
                .map(|(key, _)| key)
                .inspect(|key| queue.done(key.clone(), &[], None))
        };

        let mut posted = Posted::new(&board);
        for is_news in [true, false] {
            posted.replace([Notice::Request(handover.clone())].into());
            assert_eq!(take().as_deref(), is_news.then_some(&from.parent));
        }
        assert_eq!(board.adopter(&handover.child, &from), Some(to));
        assert!(!board.is_offered(&handover));
        drop(posted);
        assert_eq!((take().as_deref(), board.adopter(&handover.child, &from)), (Some(&from.parent), None));
    }
}
