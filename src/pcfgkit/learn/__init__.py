"""Re-estimating a grammar's weights from sentences."""
