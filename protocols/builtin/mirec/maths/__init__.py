"""The model, and what one user contributes to each sum. No module here sees a Party."""
