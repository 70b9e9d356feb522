//! Runs a comparison: schedules jobs on a device until each arm has a verdict.
