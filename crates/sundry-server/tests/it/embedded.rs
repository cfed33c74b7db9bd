//! The conformance suite on the back ends that need no service.

use sundry::Options;

use crate::conformance::conformance;
use crate::fixture::{Fixture, manual_clock};

conformance!(mod memory, Fixture::open("memory://", manual_clock()), lacks []);

conformance!(mod folder, Fixture::in_folder(manual_clock()), lacks []);

conformance!(
    mod folder_with_cache_in_memory,
    Fixture::in_folder(Options { cache: Some("memory".into()), ..manual_clock() }),
    lacks []
);

conformance!(mod remote, Fixture::in_folder(manual_clock()).await.served(), lacks []);

// As the back ends with a clock of their own are tested.
conformance!(mod folder_in_real_time, Fixture::in_folder(Options::default()), lacks [ManualClock]);
