"""What a machine has, and installing what it lacks."""
