"""The recipe that a shape goes through, and the jobs behind the commands."""
