//! Detectors' and classifiers' outputs, and how images are prepared.
