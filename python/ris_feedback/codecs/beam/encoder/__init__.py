"""From wanted phases to the best message of a given length.

The way in is `batches.BeamEncoder`. Its kernel, `search`, takes each channel through these steps:

1.  `fields` turns the phases and magnitudes into a target field, and takes a sample of a large
    panel's cells. A `fit` is a message with exact values, which is matched to those fields.
2.  `growth` takes the `starts`: main beams that are flat or, for a near user, have `curvature` or
    the `sphere` of a focus. It then adds the best of the `proposals`, one beam after another, and
    `newton` refines all values after each, by their `slopes`. It stops when the `quantiser`
    forecasts that a further beam costs more than it brings.
3.  `quantiser` rounds the most promising stages of that growth. A `draft` chooses the coarse bins
    and asks the payload how fine the steps can be. The `tree_search` chooses the fine indexes.
4.  `cell_states` tunes the best messages, if the cells have only a few states.

`effort` says how widely each step searches, and `lengths` chooses a length where that is free.
"""
