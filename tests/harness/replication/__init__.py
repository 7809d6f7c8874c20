"""Mock peers, fleets of real ones, and views of what they replicate."""
