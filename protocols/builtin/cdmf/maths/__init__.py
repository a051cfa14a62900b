"""The mathematics of `cdmf`: pure functions and values, with no Party in sight."""
