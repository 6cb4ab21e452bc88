"""The ways to fill a chart. `base` says what they share, and `choose` picks one for a job."""
