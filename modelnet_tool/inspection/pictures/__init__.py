"""Draw shapes upright, in parallel projection and at true proportions. No screen is needed.

`plotting` chooses the shapes. `dots` turns each into coloured points, and `legend` gives parts
their colours. `figures` draws those with matplotlib, and `page` on a web page.
`scans` sets the shapes of a completion set beside their partial scans.
"""
