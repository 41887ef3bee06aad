//! A remote service that honours idempotency keys.

use std::sync::Mutex;

use leasehold::{IdempotencyKey, StepError};

#[derive(Default)]
pub(super) struct Remote(Mutex<Vec<Call>>);

struct Call {
    step: String,
    key: IdempotencyKey,
    /// Given only if this call applied the effect.
    receipt: Option<String>,
}

impl Remote {
    /// Applies the effect unless the key is known, and gives its receipt.
    pub(super) async fn call(&self, step: &str, key: IdempotencyKey) -> Result<String, StepError> {
        let receipt = self.find(key).is_none().then(|| format!("{:x}", rand::random::<u64>()));
        self.0.lock().unwrap().push(Call { step: step.to_owned(), key, receipt });
        Ok(self.find(key).unwrap())
    }

    pub(super) fn find(&self, key: IdempotencyKey) -> Option<String> {
        self.0.lock().unwrap().iter().find(|call| call.key == key)?.receipt.clone()
    }

    /// The key of each call for `step`.
    pub(super) fn calls(&self, step: &str) -> Vec<IdempotencyKey> {
        let calls = self.0.lock().unwrap();
        calls.iter().filter(|call| call.step == step).map(|call| call.key).collect()
    }

    /// A receipt for each time that the effect of `step` was applied.
    pub(super) fn receipts(&self, step: &str) -> Vec<String> {
        let calls = self.0.lock().unwrap();
        let of_step = calls.iter().filter(|call| call.step == step);
        of_step.filter_map(|call| call.receipt.clone()).collect()
    }
}
