"""The steps that a shape goes through, a module for each."""
