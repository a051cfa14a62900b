"""Many runs side by side: protocols, swept options and seeds."""
