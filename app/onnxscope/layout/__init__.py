"""A model as boxes and edges: `outline` says what there is, `scene` where it goes."""
