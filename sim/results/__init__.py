"""What a run leaves: its summary, tables and pictures, and the folder that holds them."""
