"""A standing cluster: issuing its folders, checking its health and submitting runs to it."""
