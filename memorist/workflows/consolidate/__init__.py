"""The consolidate graph: merge, decay and reinforce notes."""
