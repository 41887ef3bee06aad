//! Holds something up until the test lets it go on.

use std::sync::Arc;

use tokio::sync::SetOnce;

/// A point at which requests wait until the test resumes them. It is good for one use, and clones
/// are the same point.
#[derive(Clone, Debug, Default)]
pub struct Pause(Arc<State>);

#[derive(Debug, Default)]
struct State {
    reached: SetOnce<()>,
    resumed: SetOnce<()>,
}

impl Pause {
    /// A point that nothing has reached yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until something has come to this point.
    pub async fn reached(&self) {
        self.0.reached.wait().await;
    }

    /// Lets all go on that wait here, or come later.
    pub fn resume(&self) {
        let _ = self.0.resumed.set(());
    }

    /// Comes to this point, and waits for [`Pause::resume`]. A plan calls this for a request; a
    /// hook or the code under test can call it too.
    pub async fn pass(&self) {
        let _ = self.0.reached.set(());
        self.0.resumed.wait().await;
    }
}
