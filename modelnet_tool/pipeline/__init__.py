"""From entries to published output: the recipe, the ordered map, staging, and the jobs."""
